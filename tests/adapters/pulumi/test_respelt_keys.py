import pytest

from nodeclass_provider.adapters.pulumi.respelt_keys import respelt_keys

pytestmark = pytest.mark.usefixtures("either_parser")


@pytest.fixture
def found(tmp_path):
    def find(text, name="Pulumi.prod.yaml"):
        (tmp_path / name).write_text(text)
        problems = respelt_keys(tmp_path / name)
        assert all(problem.code == "key-needs-quotes" for problem in problems)
        return {problem.field: problem.facts["read"] for problem in problems}

    return find


def test_classes_pins_and_maps_at_any_depth_are_checked(found):
    assert found(
        "shared: &tags {0x10: a}\n"
        "config:\n"
        "  nodeclass:classes:\n"
        "    007:\n"
        "      spec: {subnetSelectorTerms: [{tags: {True: a}}]}\n"
        "  nodeclass:pins:\n"
        "    1.30 : {}\n"
        "  nodeclass:defaults:\n"
        "    spec: {tags: {<<: *tags}}\n"
    ) == {
        "nodeclass:classes.007": "7",
        "nodeclass:classes.007.spec.subnetSelectorTerms[0].tags.True": "true",
        "nodeclass:pins.1.30": "1.3",
        "nodeclass:defaults.spec.tags.0x10": "16",
    }


def test_keys_that_arrive_as_typed_and_other_namespaces_are_left_alone(found, tmp_path):
    classes = """{"007": a, '1.30': a, !!str 010: a, 123: a, 1.5: a, true: a, on: a, 1-33: a, 007x: a}"""
    assert found(f"config:\n  other:map: {{007: a}}\n  nodeclass:classes: {classes}\n") == {}
    assert found('{\n\t"config": {"nodeclass:classes": {"007": " 1: a"}}}', "Pulumi.prod.json") == {}
    assert respelt_keys(tmp_path / "Pulumi.absent.yaml") == []
