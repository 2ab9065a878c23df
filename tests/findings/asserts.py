"""Checks that a finding tells a user what is wrong and what to do."""

import pytest

from nodeclass_provider.findings import NodeClassError


def problems_of(call, *arguments, **options):
    """Returns the findings of the error that the call must raise."""
    with pytest.raises(NodeClassError) as caught:
        call(*arguments, **options)
    return caught.value.problems


def assert_found(findings, code, *words):
    """Asserts that a finding has this code, and that its text has all the words."""
    texts = [str(finding) for finding in findings if finding.code == code]
    assert any(all(word in text for word in words) for text in texts), [(each.code, str(each)) for each in findings]


def assert_printed(text, code, *words):
    """Asserts that the output has this code and all the words, however its lines are wrapped."""
    line = " ".join(text.split())
    assert [word for word in (f"[{code}]", *words) if word not in line] == [], text
