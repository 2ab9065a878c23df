"""`nodeclass_class`, its choice and its file, through the provider's handlers and without Terraform."""

import json
from importlib.metadata import version

import pytest
from tf.types import Unknown

from nodeclass_provider.terraform.choice import read_choice
from nodeclass_provider.terraform.wire import Dynamic, partly_known
from tests.support.project import NETWORK, selecting
from tests.terraform.module import FROZEN
from tests.terraform.test_deployment import NEW, OLD, call, configured

PLANNED_AT = "2026-08-01T00:00:00Z"


def plan(settings, defaults=None, *, before=None, provider=None, **others):
    """Gives the planned attributes and the diagnostics. Without a `choice`, the data source counts as deferred."""
    layers = {"settings": settings, "defaults": {"spec": NETWORK} if defaults is None else defaults}
    config = {"name": "general", "choice": Unknown, "planned_at": PLANNED_AT, **others}
    config |= {name: Dynamic().encode(layer) for name, layer in layers.items()}
    planned, said = call((provider or configured()).plan_class, before, config)
    return planned and partly_known(planned, Unknown), said


def choice(settings):
    return configured().read_choice({"name": "general", "settings": settings})["choice"]


def is_kept(planned, final):
    """Terraform's rule for the second plan: it has the same keys, and every value that was known."""
    if isinstance(planned, dict):
        return planned.keys() == final.keys() and all(is_kept(planned[key], final[key]) for key in planned)
    return planned is Unknown or planned == final


def unknown_parts(manifest):
    sections = {name: manifest[name] for name in ("metadata", "spec")}
    whole = {name for name, section in sections.items() if section is Unknown}
    return whole | {
        key for name in sections.keys() - whole for key, value in sections[name].items() if value is Unknown
    }


@pytest.mark.parametrize("alias", [NEW, "bottlerocket@latest"])
def test_a_known_class_is_what_the_data_source_gives(signed_in, alias):
    settings = selecting(alias, keyName="ops", identityLabels=True)
    config = {"name": "general", "settings": settings, "defaults": {"spec": NETWORK}}
    read, warnings = call(configured().read_source, "nodeclass_manifest", config)
    planned, said = plan(settings, choice=choice(selecting(alias)))
    assert (planned["yaml"], planned["record"]) == (read["yaml"], read["record"])
    assert list(map(str, said)) == list(map(str, warnings))
    assert (planned["manifest"], planned["requirements"]) == (json.loads(read["json"]), read["requirements"])


@pytest.mark.parametrize(
    ("settings", "value", "parts"),
    [
        (lambda v: {"spec": {"role": v}}, "nodes", {"role"}),
        (lambda v: {"spec": {"subnetSelectorTerms": [{"id": v}]}}, "subnet-0a", {"subnetSelectorTerms"}),
        (lambda v: {"spec": {"tags": v}, "keyName": "ops"}, {"a": "b"}, {"tags"}),
        (lambda v: {"spec": {"userData": v}, "identityLabels": True}, "#!/bin/bash\n", {"userData"}),
        (lambda v: {"keyName": v}, "ops", {"userData", "tags", "annotations"}),
        (lambda v: {"identityLabels": v}, True, {"spec", "annotations"}),
        (lambda v: {"metadata": {"labels": {"team": v}}}, "a", {"labels"}),
    ],
)
def test_only_what_is_unknown_is_left_open_and_a_release_changes_nothing(signed_in, sandbox, settings, value, parts):
    first, said = plan(selecting(NEW, **settings(Unknown)))
    assert (unknown_parts(first["manifest"]), said) == (parts, [])
    assert (first["release"], first["record"]["details"]) == (sandbox.releases("al2023")[-1], Unknown)
    sandbox.publish_release("al2023")
    second, _ = plan(selecting(NEW, **settings(value)), choice=choice(selecting(NEW)))
    assert all(is_kept(first[name], second[name]) for name in ("manifest", "ids", "record", "selection"))
    assert not unknown_parts(second["manifest"])

    later, _ = plan(selecting(NEW), choice=choice(selecting(NEW)), planned_at="2026-08-02T00:00:00Z")
    assert later["release"] == sandbox.releases("al2023")[-1]


@pytest.mark.parametrize(
    ("settings", "defaults"),
    [(selecting(NEW, minimumAge=Unknown), None), (selecting(NEW), {"spec": Unknown}), (selecting(NEW), Unknown)],
)
def test_images_are_unknown_if_what_chooses_them_is(signed_in, settings, defaults):
    planned, said = plan(settings, defaults)
    assert (planned["ids"], planned["manifest"]["metadata"]["name"], said) == (Unknown, "general", [])
    assert "[pin-missing]" in plan(settings, defaults, require_pin=True)[1][0].summary


def test_an_unknown_default_that_the_class_overrides_leaves_nothing_open(signed_in):
    planned, _ = plan(selecting(NEW, spec={"role": "own"}), {"spec": NETWORK | {"role": Unknown}})
    assert "role: own" in planned["yaml"]


def test_a_mistake_beside_an_unknown_value_stops_the_plan(signed_in):
    planned, (error,) = plan(selecting(NEW, spec={"role": Unknown, "detailedMonitoring": "often"}))
    assert (planned, error.summary.partition(":")[0]) == (None, "settings.spec.detailedMonitoring")


def test_an_unknown_role_puts_off_no_check(signed_in):
    settings = selecting(NEW, spec={"role": Unknown}, keyName="absent")
    planned, (error,) = plan(settings, choice=choice(selecting(NEW)))
    assert (planned, "[key-pair-missing]" in error.summary) == (None, True)
    known, unknown = (
        list(
            map(str, plan(selecting("bottlerocket@latest", spec={"role": role}, keyName="ops", identityLabels=True))[1])
        )
        for role in ("nodes", Unknown)
    )
    assert unknown == known != []


def test_a_cluster_that_is_missing_is_an_error_unless_the_class_waits_for_something(signed_in):
    absent = {"kubernetes_version": None, "cluster_name": "absent"}
    planned, (warning,) = plan(selecting(NEW), provider=configured(**absent))
    assert (planned["ids"], "[value-unknown]" in warning.summary) == (Unknown, True)
    planned, (error,) = plan(selecting(NEW), provider=configured(**absent), choice="")
    assert (planned, "[cluster-missing]" in error.summary) == (None, True)


def test_a_choice_for_other_settings_is_not_taken(signed_in, sandbox):
    assert plan(selecting(NEW), choice=choice(selecting(OLD)))[0]["release"] == sandbox.releases("al2023")[-1]


@pytest.mark.parametrize(("text", "code"), [("[]", "record-damaged"), ('{"format": 2}', "format-too-new")])
def test_a_choice_from_elsewhere_is_refused(signed_in, text, code):
    assert f"[{code}]" in plan(selecting(NEW), choice=text)[1][0].summary


def test_the_first_format_of_a_choice_stays_readable():
    text = (FROZEN / "class-1/choice.json").read_text()
    found = read_choice(text, json.loads(text)["madeFor"])
    assert (found.pin.release, found.pin.as_image_set().ids) == (found.images.release, found.images.ids)


def test_two_files_can_swap_their_paths_and_a_blocked_one_is_not_restored(signed_in, sandbox, tmp_path):
    provider, texts = configured(), [plan(selecting(alias))[0]["yaml"] for alias in (OLD, NEW)]
    old = [{"filename": name, "content": text} for name, text in zip("ab", texts, strict=True)]
    for each in old:
        call(provider.apply_file, None, each)
    for each, name in zip(old, "ba", strict=True):
        call(provider.apply_file, each, each | {"filename": name})
    assert [(tmp_path / name).read_text() for name in "ba"] == texts
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600

    (tmp_path / "nodeclass.yaml").write_text("format: 1\nblocked: [{release: v20260714, reason: Pods lose DNS}]\n")
    _, (error,) = call(configured().apply_file, None, old[0] | {"filename": "c"})
    assert ("[blocked]" in error.summary, (tmp_path / "c").exists()) == (True, False)


def test_a_plan_says_if_a_newer_release_wrote_the_state(signed_in):
    provider = configured()
    state, _ = call(provider.apply_deployment, None, {"record": plan(selecting(NEW))[0]["record"]})
    assert call(provider.check_release, state)[1] == []
    installed = version("pulumi-nodeclass")
    newer = state | {"history": state["history"].replace(f'"{installed}"', '"10.0.0"')}
    (warning,) = call(provider.check_release, newer)[1]
    assert warning.summary == f"pulumi-nodeclass {installed} is installed, but 10.0.0 wrote the state [plugin-version]"
