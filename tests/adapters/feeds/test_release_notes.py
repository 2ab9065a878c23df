"""Over HTTP on loopback. GitHub's own URLs are only ever given to a stand-in for the request."""

import asyncio
import base64
import gzip
import json
import socket
import sys
import threading
from functools import partial

import pytest

from nodeclass_provider.adapters.feeds import download
from nodeclass_provider.adapters.feeds.download import Reply, Unavailable
from nodeclass_provider.adapters.feeds.release_notes import ReleaseNotes
from nodeclass_provider.adapters.feeds.source import Packages
from nodeclass_provider.packages.source import Withdrawal
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_sandbox import wire
from nodeclass_sandbox.server import Server
from tests.support.catalogue import NOW
from tests.support.notes import USUAL, entry, name_of, part, source_of

A, B = "v20261001", "v20261020"
CHANGELOG = "https://raw.githubusercontent.com/awslabs/amazon-eks-ami/main/CHANGELOG.md"
RELEASE = f"https://api.github.com/repos/awslabs/amazon-eks-ami/releases/tags/{B}"


def runc(source, name=None, **facts):
    found = asyncio.run(source.contents(ImageRecord(id="ami-1", name=name or name_of(A), owner="", **facts)))
    return found.gap.message if found.gap else found.versions["runc"]


def withdrawal(source, release=A):
    return asyncio.run(source.withdrawal(release))


@pytest.fixture
def site(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def respond(method, target, headers, body):
        server.asked.append(headers)
        return server.answer(target, headers)

    def source(get=download.get, path="/notes.md"):
        place = {"NODECLASS_RELEASE_NOTES": server.url + path, "NODECLASS_NOTES_CACHE": str(tmp_path / "cache")}
        return Packages((), ReleaseNotes({**place, "GH_TOKEN": "hunter2"}, get))

    server = Server(respond)
    server.asked, server.source = [], source
    yield server
    server.stop()


def serving(text, tag):
    def answer(target, headers):
        if headers.get("if-none-match") == tag:
            return wire.Reply(304, {}, b"")
        return wire.Reply(200, {"ETag": tag, "Content-Encoding": "gzip"}, gzip.compress(text.encode()))

    return answer


def test_the_cache_is_revalidated_and_an_old_copy_tells_packages_but_clears_no_release(site, tmp_path):
    site.answer = serving(entry(A) + entry(B), "one")
    for source in (site.source(), site.source()):
        assert (runc(source), withdrawal(source)) == (USUAL["runc"], Withdrawal())
    assert [headers.get("if-none-match") for headers in site.asked] == [None, "one"]

    site.answer = serving(entry(A) + entry(B, mark="[Recalled] "), "two")
    assert withdrawal(site.source(), B).withdrawn
    for status in (200, 503):
        site.answer = lambda *_, status=status: wire.Reply(status, {}, b"<html>Please log in</html>")
        source = site.source()
        assert (runc(source), bool(withdrawal(source).unknown_because), withdrawal(source, B).withdrawn) == (
            USUAL["runc"],
            True,
            True,
        )

    site.answer = serving(entry(A), "two")
    next(tmp_path.glob("cache/*/*.json")).write_text('{"If-None-Match": "two", "te')
    assert withdrawal(site.source()) == Withdrawal()
    assert not any("authorization" in headers for headers in site.asked)


@pytest.mark.parametrize(
    ("headers", "body", "why"),
    [
        ({}, lambda: b"x" * 5000, "larger than"),
        ({"Content-Encoding": "gzip"}, lambda: gzip.compress(b"x" * 10**6), "larger than"),
        ({"Content-Encoding": "gzip"}, lambda: gzip.compress(entry(A).encode())[:-20], "cut short"),
        ({"Content-Encoding": "gzip"}, lambda: b"plain", "cannot be read"),
    ],
)
def test_a_bad_reply_is_unknown_and_shows_no_signature(site, monkeypatch, headers, body, why):
    monkeypatch.setattr(download, "MAX_BYTES", 4096)
    site.answer = lambda *_: wire.Reply(200, headers, body())
    said = runc(site.source(path="/notes.md?signature=hunter2"))
    assert why in said and "hunter2" not in said


def test_a_silent_server_is_given_up_on_once(site):
    over = threading.Event()
    site.answer = lambda *_: over.wait(30) and wire.Reply(500, {}, b"")
    source = site.source(partial(download.get, silence=0.2))
    assert "did not answer" in runc(source) and "did not answer" in withdrawal(source, B).unknown_because
    assert len(site.asked) <= 1
    over.set()


def test_a_token_does_not_follow_a_redirect(site):
    site.answer = lambda target, _: wire.Reply(302 if target == "/a" else 200, {"Location": "/b"}, b"moved")
    assert download.get(f"{site.url}/a", {}, "hunter2").text == "moved"
    assert [headers.get("authorization") for headers in site.asked] == ["Bearer hunter2", None]


def test_endless_redirects_are_given_up_on(site):
    site.answer = lambda *_: wire.Reply(302, {"Location": "/again"}, b"")
    assert "redirects more than 10 times" in runc(site.source())
    assert len(site.asked) == 11


def test_the_proxy_variables_hold_for_each_url_of_a_redirect(site, monkeypatch):
    logins = []

    def forward(method, target, headers, body):
        logins.append(headers.get("proxy-authorization"))
        return wire.Reply(302, {"Location": f"{site.url}/b"}, b"")

    proxy = Server(forward)
    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "me:p%40ss@"))
    site.answer = lambda *_: wire.Reply(200, {}, b"direct")
    try:
        assert download.get(site.url.replace("127.0.0.1", "localhost"), {}, "hunter2").text == "direct"
    finally:
        proxy.stop()
    assert logins == [f"Basic {base64.b64encode(b'me:p@ss').decode()}"]
    assert [{"authorization", "proxy-authorization"} & set(headers) for headers in site.asked] == [set()]


def test_a_refused_connection_counts_as_being_offline(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match=r"cannot be reached \(Connection refused\)") as failure:
            download.get(f"http://127.0.0.1:{unused.getsockname()[1]}/notes.md", {}, None)
    assert failure.value.is_offline


def test_a_body_shorter_than_its_stated_length_is_refused(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def answer_in_part():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_in_part, daemon=True).start()
        with pytest.raises(Unavailable, match="cut short"):
            download.get(f"http://127.0.0.1:{listener.getsockname()[1]}/notes.md", {}, None)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
def test_the_cache_is_in_the_users_cache_folder_by_default(site, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    site.answer = serving(entry(A), "one")
    assert ReleaseNotes({"NODECLASS_RELEASE_NOTES": site.url}).find(A).entry
    assert len(list(tmp_path.glob("pulumi-nodeclass/release-notes-1/*.json"))) == 1


def from_github(tmp_path, answer, **environ):
    asked = []

    def get(url, headers, token):
        asked.append((url, token))
        if isinstance(reply := answer(url, token), Unavailable):
            raise reply
        return Reply(reply, {})

    return Packages((), ReleaseNotes({"NODECLASS_NOTES_CACHE": str(tmp_path), **environ}, get)), asked


def github(url, token):
    release = {"name": f"[RECALLED] AMI Release {B}", "body": part(B, {"runc": "1.3.3"})}
    if token == "expired":
        return Unavailable("answered with status 401", status=401)
    return {CHANGELOG: entry(A), RELEASE: json.dumps(release)}.get(url) or Unavailable("", status=404)


@pytest.mark.parametrize(
    ("environ", "tokens"),
    [
        ({}, [None]),
        ({"GITHUB_TOKEN": "hunter2\n", "GITHUB_SERVER_URL": "https://github.com"}, ["hunter2"]),
        ({"GH_TOKEN": "expired"}, ["expired", None]),
        ({"GH_TOKEN": "hunter2", "GITHUB_SERVER_URL": "https://git.example.com"}, [None]),
    ],
)
def test_a_hole_in_the_changelog_is_filled_from_the_api_which_alone_sees_a_token(tmp_path, environ, tokens):
    source, asked = from_github(tmp_path, github, **environ)
    assert (runc(source), runc(source, name_of(B)), withdrawal(source, B).withdrawn) == (USUAL["runc"], "1.3.3", True)
    assert asked == [(CHANGELOG, None), *((RELEASE, token) for token in tokens)]
    assert "no notes for v20261120" in withdrawal(source, "v20261120").unknown_because


def test_with_no_network_one_request_is_tried_and_with_off_none(tmp_path):
    for environ, count in (({}, 1), ({"NODECLASS_RELEASE_NOTES": " OFF"}, 0)):
        source, asked = from_github(tmp_path, lambda *_: Unavailable("cannot be reached", is_offline=True), **environ)
        assert "unknown" in runc(source) and withdrawal(source, B).unknown_because
        assert len(asked) == count


def test_ones_own_images_go_by_their_lists_even_under_a_name_of_awss(tmp_path):
    (lists := tmp_path / "lists").mkdir()
    text = json.dumps({"packages": {"runc": "9.9-1"}}, indent=2)
    (lists / "golden-1-version-info.json").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (lists / "cut-version-info.json").write_text(text[:-5])
    (lists / f"{name_of(A)}-version-info.json").write_text(text)
    (tmp_path / "above-version-info.json").write_text(text)
    source = source_of(tmp_path, entry(A), entry(B), lists=[tmp_path / "lists"])
    assert runc(source, "golden-1") == runc(source, created=NOW) == "9.9-1"
    assert runc(source, created=NOW, owner_alias="amazon") == USUAL["runc"]
    assert runc(source, name_of(B), created=NOW, source_id="ami-2") == USUAL["runc"], "a copy"
    for name in (name_of(B), "../above", f"my-{name_of(B)}"):
        assert "no folder in packageLists has" in runc(source, name, created=NOW)
    assert "cut-version-info.json, line 4: not JSON" in runc(source, "cut")
    assert "is no folder" in runc(Packages([tmp_path / "lsts"]), "golden-1")
    assert "out of the repository" in runc(Packages([tmp_path], within=lists), "above")
