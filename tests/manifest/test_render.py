"""The quick ways of writing a manifest give the bytes that PyYAML gives for the whole of it."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nodeclass_provider.manifest import render
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.manifest.render import dump, render_yaml

PIECES = ["a", "Key", "y", "No", "null", "1", "e3", "...", "---", *" \n\n\t\r-./@=_:#'\"|\x85é", "k" * 60]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
KEYS = st.sampled_from(["spec", "a", "b/c"]) | TEXTS | st.integers(0, 1)
VALUES = st.recursive(
    TEXTS | st.sampled_from([None, True, 1, 1.0]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
@example({"spec": {"a": "kept\n\n", "b": [{"c": "x\n\ny", "d": "kept\n\n"}]}})
@example({"spec": [{"a\nb": 1, "k" * 130: "a"}, {"a": [1]}, {"a": [True]}, {"a": [1.0]}]})
def test_the_bytes_are_those_of_pyyaml(manifest):
    assert render_yaml(manifest) == HEADER + dump(manifest)


@pytest.mark.parametrize("form", ["{}", "a{}", "{}a", "a{}b", "a {} b", "a\n{}", "a{}\nb\n", "{}\nb"])
def test_each_character_is_written_as_pyyaml_writes_it(form):
    for code in range(128):
        text = form.format(chr(code))
        manifest = {"spec": {"value": text, text: "key"}}
        assert render_yaml(manifest) == HEADER + dump(manifest)


def test_pyyaml_writes_a_shared_value_once_and_no_usual_value_of_one_class(monkeypatch):
    dumped = []
    monkeypatch.setattr(render, "dump", lambda value: dumped.append(value) or dump(value))
    for name in ("one", "two"):
        spec = {"amiSelectorTerms": [{"id": f"ami-{name}"}], "userData": f"#!/bin/sh\n{name}\n", "shared": [7, "8"]}
        render_yaml({"metadata": {"name": name}, "spec": spec})
    assert dumped == [{"shared": [7, "8"]}]
