"""Whatever the layout and the changes, the pins come out right and every other line stays as it was."""

import json
import re

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, with_entries

NAMES = st.sampled_from(["general", "gpu", "on", "123", "a.b"])
SCALARS = (
    st.text(st.characters(max_codepoint=0xD7FF, exclude_characters="\n"), max_size=6)
    | st.integers(0, 9)
    | st.booleans()
    | st.none()
)
KEYS = st.sampled_from(["format", "release", "images", "amd64"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.dictionaries(KEYS, inner, max_size=3) | st.lists(inner, max_size=2), max_leaves=5
)
PINS = st.dictionaries(KEYS, VALUES, max_size=3)
SETTINGS = [
    "aws:region:   us-west-2   # größe 🚀",
    "p:secret:\n  secure: v1:AAAA:BBBB==",
    "p:anchor: &tags {team: web}\np:alias: *tags",
    "p:script: |\n  nodeclass:pins:\n\n  # not a comment",
    "p:kept: |+\n  text\n",
    "p:list:\n- 012\n- 'two\n  lines'",
    "p:empty:",
]
FILLERS = st.sampled_from(["", "\n", "# about what follows\n"])


def indented(text, columns):
    return "".join(" " * columns * bool(line) + line + "\n" for line in text.removesuffix("\n").split("\n"))


@st.composite
def stack_files(draw):
    """The file in pieces, each with the class that it belongs to, if any."""
    step = draw(st.sampled_from([2, 3, 4]))
    others = [(None, draw(FILLERS) + indented(text + "\n", step)) for text in draw(st.permutations(SETTINGS))]
    pieces = [("key", " " * step + "nodeclass:pins:  # reviewed\n")]
    for name, pin in draw(st.dictionaries(NAMES, PINS, max_size=4)).items():
        style = {"default_flow_style": draw(st.sampled_from([False, None])), "width": draw(st.sampled_from([20, 200]))}
        text = yaml.safe_dump({name: pin, "~": []}, indent=step, sort_keys=False, **style).removesuffix("'~': []\n")
        pieces += [(None, draw(FILLERS)), (name, indented(text, 2 * step))]
    cut = draw(st.integers(0, len(others)))
    pieces = [(None, "config:\n"), *others[:cut], *(pieces if draw(st.integers(0, 5)) else []), *others[cut:]]
    line_end = draw(st.sampled_from(["\n", "\r\n"]))
    return [(owner, text.replace("\n", line_end)) for owner, text in pieces]


def without_pins(text, names):
    """`text` less the line of the pins' key and the lines of the named pins, found by indentation alone."""
    kept, in_pins, is_dropped = [], False, False
    lines = text.splitlines(keepends=True)
    step = min(len(line) - len(line.lstrip(" ")) for line in lines if line.startswith(" "))
    for line in lines:
        depth = len(line) - len(line.lstrip(" "))
        if depth == step:
            in_pins = is_dropped = line.lstrip().startswith("nodeclass:pins:")
        elif in_pins and depth == 2 * step:
            is_dropped = line.split(":")[0].strip(" '\"") in names
        if not (is_dropped and depth):
            kept.append(line)
    return "".join(kept)


@settings(max_examples=200, deadline=None)
@given(stack_files(), st.dictionaries(NAMES, st.none() | PINS, min_size=1, max_size=3))
def test_only_the_changed_pins_change(pieces, changes):
    before = "".join(text for _, text in pieces)
    after = with_entries(before, {PINS_KEY: changes}, source="Pulumi.prod.yaml")

    old, new = yaml.safe_load(before)["config"], yaml.safe_load(after)["config"]
    pins = {name: pin for name, pin in ((old.pop("nodeclass:pins", None) or {}) | changes).items() if pin is not None}
    assert (new.pop("nodeclass:pins", None) or {}) == pins
    assert new == old

    untouched = "".join(text for owner, text in pieces if owner not in (*changes, "key"))
    assert without_pins(after, changes) == untouched
    assert ("# reviewed" in after) == ("# reviewed" in before)
    assert len(set(re.findall(r"\r?\n", after))) == 1


@settings(max_examples=100, deadline=None)
@given(
    st.dictionaries(NAMES, PINS, max_size=3),
    st.dictionaries(NAMES, st.none() | PINS, min_size=1, max_size=3),
    st.sampled_from([None, 2]),
)
def test_a_file_in_flow_style_takes_any_change(pins, changes, indent):
    before = json.dumps({"config": {"p:first": 1, "nodeclass:pins": pins, "p:last": 2}}, indent=indent)
    expected = {name: pin for name, pin in (pins | changes).items() if pin is not None}
    after = with_entries(before, {PINS_KEY: changes}, source="Pulumi.prod.yaml")
    assert yaml.safe_load(after) == {"config": {"p:first": 1, "nodeclass:pins": expected, "p:last": 2}}
