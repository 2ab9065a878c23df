"""Writing a manifest field by field gives the bytes that PyYAML gives for the whole of it."""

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
@given(st.dictionaries(KEYS, VALUES, max_size=2), st.dictionaries(KEYS, VALUES, max_size=3))
@example({"a": "kept\n\n"}, {"a": "kept\n\n", "b": [{"c": "x\n\ny", "d": "kept\n\n"}]})
@example({}, {"a\nb": 1, "k" * 130: "a", "c": [1], "d": [True]})
def test_the_bytes_are_those_of_pyyaml(head, spec):
    manifest = head | {"spec": spec}
    assert render_yaml(manifest) == HEADER + dump(manifest)


def test_a_field_that_classes_share_is_written_once(monkeypatch):
    dumped = []
    monkeypatch.setattr(render, "dump", lambda value: dumped.append(value) or dump(value))
    for name in ("one", "two"):
        render_yaml({"metadata": {"name": name}, "spec": {"role": name, "shared": [7, "8"]}})
    assert dumped.count({"spec": {"shared": [7, "8"]}}) == 1
