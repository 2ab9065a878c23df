"""Whatever the user wrote is still there after a merge, in its order."""

import base64
import quopri
import tomllib

import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeclass_provider.userdata import build_user_data
from tests.userdata.samples import (
    BOTH,
    KEY,
    LABELS,
    NODE_CONFIG,
    NODE_CONFIG_TYPE,
    SHELL_TYPE,
    content,
    leaves,
    multipart,
)

AWKWARD = [
    *("'", '"', '"""', "'''", "`", "\\", "$(id)", "${HOME}", "#", "=", ": ", " ", "\t", "\n", "\n\n"),
    *("é", "✓", "日本語", "🙂", "\u2028", "\x85", "word"),
    *("\n--nodeclass-1\n", "\n--nodeclass-1--\n", "\n--nodeclass-2", "nodeclass-1", "\nContent-Type: text/plain\n"),
    *("\n[settings.host-containers.admin]\n", "@KEY@", "@LABELS@"),
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)
some_additions = st.sampled_from([KEY, LABELS, BOTH])
thorough = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@st.composite
def parts(draw):
    """The headers and body as written, and the text that they stand for."""
    if draw(st.integers(0, 4)) == 0:
        return NODE_CONFIG_TYPE, NODE_CONFIG, NODE_CONFIG
    text = f"#!/bin/bash\n{draw(texts)}"
    headers = SHELL_TYPE + draw(st.sampled_from(["", ';\n charset="utf-8"', "\nMerge-Type: list(append)"]))
    encoders = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring}
    if encoding := draw(st.sampled_from([None, *encoders])):
        return f"{headers}\nContent-Transfer-Encoding: {encoding}", encoders[encoding](text.encode()).decode(), text
    return headers, text, text


def described(part):
    return content(part), [header for header in part.items() if header[0] != "Content-Transfer-Encoding"]


@thorough
@given(st.sampled_from(["AL2023", "AL2", "Custom"]), st.lists(parts(), max_size=4), some_additions)
def test_mime_keeps_every_part_with_its_headers(family, written, additions):
    custom_format = "al2" if family == "Custom" else None
    text = multipart(*((headers, body) for headers, body, _ in written))
    settings = {"custom_format": custom_format, "waive": ["user-data-family"]}
    merged = build_user_data(family, text, additions, **settings).text
    theirs = [described(part) for part in leaves(merged)[2 if additions is BOTH else 1 :]]
    assert [body for body, _ in theirs] == [meant for _, _, meant in written]
    assert theirs == [described(part) for part in (leaves(text) if written else [])]
    assert build_user_data(family, merged, additions, **settings).text == merged


@thorough
@given(st.sampled_from(["AL2023", "AL2"]), texts, some_additions)
def test_a_bare_script_is_kept_whole(family, text, additions):
    script = f"#!/bin/bash\n{text}"
    assert leaves(build_user_data(family, script, additions).text)[-1].get_payload() == script


scalars = texts | st.sampled_from(["\x00\x7f\r", 0, -7, 1.5, 1e100, float("inf"), True, False]) | st.dates()
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=6
)
tables = st.dictionaries(texts, values, max_size=3)


def paths(table, above=()):
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from paths(value, (*above, key))
        else:
            yield (*above, key), repr(value)


def inline(value):
    """Inline tables keep any order, and tomlkit writes only the scalars, so the input owes nothing to our writer."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)} = {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomlkit.item(value).as_string()


@thorough
@given(st.sampled_from(["kubernetes", "host-containers.admin", "host-containers"]), tables, tables, some_additions)
def test_toml_keeps_every_key(name, first, second, additions):
    entries = "".join(f"{inline(key)} = {inline(value)}\n" for key, value in first.items())
    text = f"[settings.{name}]\nmine = 1\n{entries}[settings.kernel]\nsysctl = {inline(second)}\n"
    merged = build_user_data("Bottlerocket", text, additions).text
    before, after = list(paths(tomllib.loads(text))), list(paths(tomllib.loads(merged)))
    assert [entry for entry in after if entry in before] == before
    assert {path[-1] for path, _ in set(after) - set(before)} <= {"enabled", "user-data", "mode", "essential"}
    assert build_user_data("Bottlerocket", merged, additions).text == merged


@thorough
@given(texts, some_additions)
def test_powershell_is_kept_whole(text, additions):
    script = f"Write-Host {text}\n"
    ours = build_user_data("Windows2022", None, additions).text
    assert build_user_data("Windows2022", script, additions).text == script + ours
    custom = build_user_data("Custom", f"<powershell>\n{script}</powershell>", additions, custom_format="windows")
    assert custom.text == f"<powershell>\n{ours}{script}</powershell>"
