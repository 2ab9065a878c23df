"""Searches of many pages, over HTTP. The pages are made small, in place of EC2's million public images."""

import pytest

from nodeclass_provider.adapters.aws import ec2
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Search
from nodeclass_sandbox.services import paging
from nodeclass_sandbox.wire import AwsError
from tests.adapters.aws.runs import connect, finish

BY_TAG = (("tag:team", "web"),)


@pytest.fixture
def images(sandbox, monkeypatch):
    monkeypatch.setattr(ec2, "_PAGE_SIZE", 1)
    return lambda number: {sandbox.add_image(f"web-{each}", tags={"team": "web"}) for each in range(number)}


def search(*owners):
    return {image.id for image in finish(connect().search(Search(BY_TAG, owners)))}


def expire_tokens(monkeypatch, times, code):
    """Makes the sandbox refuse every second token, that often."""
    position, refusals = paging.position, iter([False, True] * times)

    def refusing(call):
        if "NextToken" in call.params and next(refusals, False):
            raise AwsError(code, "The NextToken is invalid.")
        return position(call)

    monkeypatch.setattr(paging, "position", refusing)


@pytest.mark.parametrize("code", ["InvalidParameterValue", "InvalidPaginationToken"])
def test_a_bad_token_restarts_the_search(sandbox, images, monkeypatch, code):
    added = images(4)
    expire_tokens(monkeypatch, 2, code)
    assert search() == added
    assert sum("NextToken" not in call.params for call in sandbox.calls) == 3


def test_a_search_whose_tokens_always_expire_is_an_error_and_no_partial_answer(images, monkeypatch):
    images(4)
    expire_tokens(monkeypatch, 99, "InvalidParameterValue")
    with pytest.raises(NodeClassError, match=r"(?s)each of 3 tries.*Give the term an owner"):
        search()


@pytest.mark.parametrize(("pages", "owners", "notes"), [(12, (), 1), (12, ("self",), 0), (3, (), 0)])
def test_a_slow_search_says_that_an_owner_makes_it_quick(images, caplog, pages, owners, notes):
    added = images(pages)
    assert search(*owners) == added
    assert caplog.text.count("Give that term an `owner`") == notes
