"""Where advisories come from, and what is known when they cannot be had. No request leaves the process."""

import gzip
import os

import pytest

from nodeclass_provider.adapters.feeds import advisories
from nodeclass_provider.adapters.feeds.advisories import FEEDS, AdvisoryFeeds
from nodeclass_provider.adapters.feeds.download import Reply, Unavailable
from nodeclass_provider.packages.advisories import Inventory
from nodeclass_provider.packages.source import Contents
from tests.support.advisories import feed, image, update

CVE, ID = "CVE-2099-0001", "ALAS2023-2099-1"
FEED = feed(update(ID, [CVE], {"runc": "1.3.3-1.amzn2023"}))
INDEX = (
    '<repomd><data type="primary"><location href="p.gz"/></data><data type="updateinfo"><location href="{}"/></data>'
)


class Internet:
    """Stands in for `download.get`."""

    def __init__(self, cache):
        self.cache, self.asked, self.is_down = str(cache), [], False
        self.files = {}
        for number, (url, text) in enumerate(zip(FEEDS["AL2023"], (FEED, feed()), strict=True)):
            base = f"https://mirror.test/{number}"
            self.files[url] = f"{base}{'/' * number}\nhttps://other.test/\n".encode()
            self.files[f"{base}/repodata/repomd.xml"] = INDEX.format("repodata/u.xml.gz").encode()
            self.files[f"{base}/repodata/u.xml.gz"] = gzip.compress(text.encode())

    def get(self, url, headers, token):
        self.asked.append(url)
        if self.is_down:
            raise Unavailable("did not answer in 3 s", is_offline=True)
        if url not in self.files:
            raise Unavailable("answered with status 404", status=404)
        tag = {"If-None-Match": str(hash(self.files[url]))}
        return Reply(
            None if tag.items() <= headers.items() else self.files[url].decode("latin-1"), tag, self.files[url]
        )

    def feeds(self, **environ):
        return AdvisoryFeeds({"NODECLASS_NOTES_CACHE": self.cache, **environ}, self.get)


@pytest.fixture
def internet(tmp_path):
    return Internet(tmp_path / "cache")


def states(found):
    def state(runc):
        contents = Contents({"runc": f"{runc}-1.amzn2023"})
        return Inventory(image("v20261001"), "AL2023", found, contents).verdict_on(CVE).state

    return state("1.3.1"), state("1.3.3")


def test_amazons_feeds_are_found_through_their_mirror_lists_and_a_stale_copy_clears_nothing(internet):
    first, again = (internet.feeds().feed("AL2023") for _ in range(2))
    assert states(first) == states(again) == ("exposed", "fixed")
    assert [vars(each) for each in first.advisories] == [vars(each) for each in again.advisories]

    internet.is_down, internet.asked = True, []
    offline = internet.feeds()
    assert states(offline.feed("AL2023")) == ("exposed", "unknown")
    assert offline.kits("aws-k8s-1.33", "v1.50.0").unknown_because and offline.feed("AL2").unknown_because
    assert set(internet.asked) <= set(FEEDS["AL2023"])


def test_an_edited_feed_replaces_the_copy_whole_and_a_login_page_does_not(internet):
    internet.feeds().feed("AL2023")
    url = "https://mirror.test/0/repodata/u.xml.gz"
    internet.files[url] = b"<html>Sign in</html>"
    kept = internet.feeds().feed("AL2023")
    assert kept.called(CVE) and "is no advisory feed" in kept.unknown_because
    internet.files[url] = feed(update(ID, [], {"runc": "1-1"})).encode()
    assert not internet.feeds().feed("AL2023").called(CVE)


@pytest.mark.parametrize(
    "environ",
    [
        {"NODECLASS_ADVISORIES": " Off"},
        {"NODECLASS_RELEASE_NOTES": "off", "NODECLASS_ADVISORIES": "https://mirror.test/"},
        {"NODECLASS_RELEASE_NOTES": "notes.md"},
    ],
)
def test_nothing_is_asked_where_the_feeds_are_off(internet, environ):
    feeds = internet.feeds(**environ)
    assert not feeds.feed("AL2023").is_asked and not feeds.next_bottlerocket_release("v1.50.0", earlier=False)
    assert internet.asked == []


def test_the_suite_and_the_sandbox_name_no_real_feed(sandbox, tmp_path):
    assert not AdvisoryFeeds(os.environ, None).feed("AL2023").is_asked
    assert sandbox.env(tmp_path)["NODECLASS_ADVISORIES"].startswith("http://127.0.0.1:")


def test_a_folder_on_a_server_is_read_by_its_index_and_a_tag_only_once(internet):
    internet.files = {
        "https://own.test/f/": b'<a href="a.xml">a.xml</a> <a href="repomd.xml">',
        "https://own.test/f/a.xml": FEED.encode(),
        "https://own.test/f/bottlerocket/v1.50.0/Twoliter.toml": b'[[kit]]\nname = "k"\nversion = "1.0.0"',
    }
    for place in ("https://own.test/f", "https://own.test/f/a.xml"):
        feeds = internet.feeds(NODECLASS_ADVISORIES=place)
        assert states(feeds.feed("AL2023")) == ("exposed", "fixed")
        assert "no advisory for AL2" in feeds.feed("AL2").unknown_because
        assert feeds.kits("aws-k8s-1.33", "v1.50.0").versions == {"k": "1.0.0"}
    assert sum(url.endswith("Twoliter.toml") for url in internet.asked) == 1
    secret = internet.feeds(NODECLASS_ADVISORIES="https://me:hunter2@own.test/f/a.xml?sig=hunter2").feed("AL2023")
    assert "login" in secret.unknown_because and "hunter2" not in secret.unknown_because


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (gzip.compress(feed(update(ID, [], {}) * 9000).encode()), "unpacks to more than 1 MiB"),
        (b'<!DOCTYPE updates [<!ENTITY a "b">]><updates/>', "is no advisory feed"),
        (b"", "is not well-formed XML"),
    ],
    ids=["large", "entities", "empty"],
)
def test_one_bad_file_leaves_its_whole_folder_in_doubt(internet, tmp_path, monkeypatch, data, why):
    monkeypatch.setattr(advisories, "MAX_UNPACKED_BYTES", 2**20)
    (tmp_path / "a.xml").write_text(FEED)
    (tmp_path / "b.xml.gz").write_bytes(data)
    found = internet.feeds(NODECLASS_ADVISORIES=str(tmp_path)).feed("AL2023")
    assert why in found.unknown_because and states(found) == ("exposed", "unknown")
