import pytest
import yaml

from nodeclass_provider.adapters.files import yaml_tree
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.findings import NodeClassError

SCALARS = {
    **{"yes": True, "y": True, "On": True, "NO": False, "false": False, "tRue": "tRue", "'yes'": "yes"},
    **{"~": None, "null": None, "": None, "''": ""},
    **{"0": 0, "-12": -12, "1_000": 1000, "0x1F": 31, "0o17": 15, "0b11": 3, "602401143452": 602401143452},
    **{"1.30": 1.3, "1e3": 1000.0, ".5": 0.5, "1e999": "1e999", ".inf": ".inf", "1.2.3": "1.2.3"},
    **{"012345670123": "012345670123", "012345678901": "012345678901", "00": "00"},
    **{"2026-01-02": "2026-01-02", "2026-01-02T03:04:05Z": "2026-01-02T03:04:05Z", "1:30": "1:30", "=": "="},
    **{"100Gi": "100Gi", "5%": "5%", "!!str 12": "12", "!!int '12'": 12, "|\n  12\n": "12\n"},
}


def load(text):
    return load_documents(text, source="golden.yaml", field="fromFile")


def refusal(text):
    with pytest.raises(NodeClassError) as caught:
        load(text)
    return str(caught.value)


@pytest.mark.usefixtures("either_parser")
class TestReading:
    def test_scalars(self):
        read = {typed: load(f"key: {typed}")[0]["key"] for typed in SCALARS}
        assert repr(read) == repr(SCALARS)

    def test_keys_stay_as_typed(self):
        assert list(load("{on: 1, 1.30: 2, 007: 3, null: 4, '<<': 5}")[0]) == ["on", "1.30", "007", "null", "<<"]

    def test_empty_documents_are_dropped(self):
        assert load("\ufeff# note\n---\n---\na: 1\n---\n# nothing\n---\nb: 2\n...\n") == [{"a": 1}, {"b": 2}]

    def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(self):
        (found,) = load("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b]}")
        assert found["c"] == {"p": 3, "q": 1, "r": 2}

    def test_an_alias_is_a_copy(self):
        (found,) = load("a: &tags {team: web}\nb: *tags")
        found["a"]["team"] = "changed"
        assert found["b"] == {"team": "web"}

    @pytest.mark.parametrize(
        ("text", "words"),
        [
            ("a: 1\nb: 2\n'a': 3", "line 3: the key 'a' is already on line 1"),
            ("a: &a {}\nb:\n  <<: *a\n  <<: *a", "line 4: the key '<<' is already on line 3"),
            ("a:\n  <<: 1", "line 2: `<<` merges something that is not a mapping"),
            ("a: {{ name }}", "render it first"),
            ("a:\n\tb: 1", "not tabs"),
            ("a: 1\nb: \x07", "line 2: a control character"),
            ("a: !Ref b", "line 1: a YAML tag"),
            ("a: !!python/object/apply:len [[]]", "line 1: a YAML tag"),
            ("a: &a 1\n---\nb: *a", "line 3: an alias that has no anchor"),
            ("a: &a [1, *a]", "inside its own anchor"),
            ("a: &a {<<: *a}", "inside its own anchor"),
        ],
    )
    def test_mistakes_name_the_setting_the_file_and_the_line(self, text, words):
        message = refusal(text)
        assert message.startswith("fromFile: golden.yaml, line ")
        assert words in message

    @pytest.mark.parametrize(
        "value", ["'s3cr3t", "a: s3cr3t", "*s3cr3t", "!s3cr3t!x y", "[s3cr3t}", "@s3cr3t", "!s3cr3t"]
    )
    def test_errors_do_not_quote_the_text(self, value):
        message = refusal(f"a: 1\ntoken: {value}")
        assert "line 2" in message
        assert "s3cr3t" not in message


def doubling(first, levels):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param(doubling("x", 60), "250,000 values", id="many values through aliases"),
        pytest.param(
            doubling("x" * 100_000, 10), "characters with aliases expanded", id="a long value through aliases"
        ),
        pytest.param("[" * 1_000_000, "64 levels", id="nesting"),
        pytest.param(
            f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}", "64 levels", id="nesting through aliases"
        ),
        pytest.param("#" * (yaml_tree.MAX_CHARACTERS + 1), "longer than", id="size"),
    ],
)
def test_limits(text, words):
    assert words in refusal(text)


def test_nesting_up_to_the_limit_is_read():
    text = "[" * yaml_tree.MAX_DEPTH + "]" * yaml_tree.MAX_DEPTH
    assert load(text) == [yaml.safe_load(text)]


def test_karpenters_own_crds_are_within_the_limits_and_read_as_pyyaml_reads_them(karpenter_data):
    text = (karpenter_data / "crds" / "v1.14.1" / "karpenter.k8s.aws_ec2nodeclasses.yaml").read_text()
    assert load(text) == [yaml.safe_load(text)]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("marker", ["<<<<<<< HEAD", "=======", "||||||| base", ">>>>>>> 1a2b3c (Pin: all)"])
@pytest.mark.parametrize("text", ["a:\n{}\n  b: 1\n", "a: [1,\r\n{}\r\n  2]\r\n", "a: |\n{}\n  ls\n"])
def test_a_conflict_marker_is_named_even_where_yaml_would_take_it(text, marker):
    with pytest.raises(NodeClassError) as caught:
        load(text.format(marker))
    (problem,) = caught.value.problems
    assert (problem.code, problem.facts["line"]) == ("merge-conflict", 2)


def test_a_heading_in_a_script_is_no_conflict():
    assert load("a: |\n  Welcome\n  =======\n# <<<<<<< a\n") == [{"a": "Welcome\n=======\n"}]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("text", "words"),
    [("# a\n```yaml\na: 1\n```\n", "Markdown code fence"), ("a: 1\nb:\u00a02\nc: 3\n", "no-break space")],
)
def test_what_a_paste_from_a_web_page_leaves_is_named(text, words):
    with pytest.raises(NodeClassError, match=f"line 2: not valid YAML: a {words}"):
        load(text)
