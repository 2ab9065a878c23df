from datetime import timedelta

import pytest

from nodeclass_provider.images.catalogue import EksCluster
from tests.support.catalogue import (
    NOW,
    STRANGER,
    MemoryCatalogue,
    codes,
    image,
    names,
    refusal,
    refused,
    said,
    selected,
    settings_for,
)

A, B, C = "v20261101", "v20261110", "v20261120"
LATEST = "al2023@latest"
ARM_NVIDIA, ARM_STANDARD = ("nvidia", "arm64"), ("standard", "arm64")
RELEASES = {
    "al2023": (A, B, C),
    "al2": (A, B, C),
    # As text, 1.9 would sort after 1.10.
    "bottlerocket": ("v1.8.0", "v1.9.0", "v1.10.0"),
    **dict.fromkeys(("windows2019", "windows2022", "windows2025"), ("2026.09.08", "2026.10.13", "2026.11.10")),
}


def three_releases(family="al2023", **changes):
    """20, 9 and 1 days old. `changes` holds more arguments for `publish`, under `a`, `b` and `c`."""
    catalogue = MemoryCatalogue()
    kubernetes = "1.32" if family == "al2" else "1.33"
    catalogue.a, catalogue.b, catalogue.c = (
        catalogue.publish(family, release, age, kubernetes=kubernetes, **changes.get(key, {}))
        for key, release, age in zip("abc", RELEASES[family], (20, 9, 1), strict=True)
    )
    return catalogue


@pytest.mark.parametrize(
    ("family", "variant", "served_by", "architectures"),
    [
        ("al2023", None, "standard", "amd64 arm64"),
        ("al2023", "nvidia", "nvidia", "amd64 arm64"),
        ("al2023", "neuron", "neuron", "amd64"),
        ("al2", None, "standard", "amd64 arm64"),
        ("al2", "nvidia", "nvidia", "amd64"),
        ("al2", "neuron", "nvidia", "amd64"),
        ("bottlerocket", None, "standard", "amd64 arm64"),
        ("bottlerocket", "nvidia", "nvidia", "amd64 arm64"),
        ("bottlerocket", "fips", "fips", "amd64 arm64"),
        ("bottlerocket", "neuron", "standard", "amd64"),
        ("windows2019", None, "standard", "amd64"),
        ("windows2022", "full", "full", "amd64"),
        ("windows2025", None, "standard", "amd64"),
    ],
)
@pytest.mark.parametrize("way", ["latest", "dated", "stepping back"])
def test_an_alias_gives_one_id_of_its_variant_for_each_architecture(family, variant, served_by, architectures, way):
    catalogue = three_releases(family)
    version, age, images = {
        "latest": ("latest", 0, catalogue.c),
        "dated": (RELEASES[family][0], 0, catalogue.a),
        "stepping back": ("latest", "7d", catalogue.b),
    }[way]
    settings = settings_for(f"{family}@{version}", minimumAge=age, **({"variant": variant} if variant else {}))

    selection = selected(catalogue, settings, "1.32" if family == "al2" else "1.33")

    assert selection.terms == [{"id": images[served_by, arch].id} for arch in architectures.split()]
    assert selection.images.ami_family.lower() == family
    assert codes(selection) == (["stepped-back"] if way == "stepping back" else [])


@pytest.mark.parametrize(
    ("settings", "release"),
    [
        pytest.param({"minimumAge": "7d"}, B, id="minimumAge steps back"),
        pytest.param({"minimumAge": "7d", "exclude": [B]}, A, id="minimumAge and exclude add up"),
        pytest.param({"exclude": [C]}, B, id="exclude steps back"),
        pytest.param({"exclude": [A, B]}, C, id="excluding earlier releases changes nothing"),
        pytest.param({"minimumAge": "1d"}, C, id="age counts from creation"),
        pytest.param({"minimumAge": "10d"}, A, id="age does not count from the date in the name"),
    ],
)
def test_latest_is_the_newest_release_that_qualifies(settings, release):
    assert selected(three_releases(), settings_for(LATEST, **settings)).images.release == release


def test_stepping_back_says_when_the_newer_release_qualifies():
    selection = selected(three_releases(), settings_for(LATEST, minimumAge="7d"))
    reason = "is younger than 7d; it qualifies on 2026-12-07 11:59 UTC"
    assert f"taking {B}, since {C} {reason}" in said(selection, "note")
    assert [rival.reason for rival in selection.choice.rivals] == [reason]


def test_excluding_one_architectures_image_moves_both_back():
    catalogue = three_releases()
    settings = settings_for(LATEST, exclude=[catalogue.c[ARM_STANDARD].id, catalogue.b[ARM_STANDARD].id])
    assert selected(catalogue, settings).images.release == A


@pytest.mark.parametrize(
    ("alias", "settings", "phrase"),
    [
        (LATEST, {"minimumAge": "30d"}, f"{A} is younger than 30d; it qualifies on 2026-12-11"),
        (LATEST, {"minimumAge": "7d", "exclude": [A, B]}, f"{C} is younger than 7d; it qualifies on 2026-12-07"),
        (LATEST, {"exclude": [A, B, C]}, f"no AL2023 release qualifies: {C} is excluded"),
        (f"al2023@{C}", {"minimumAge": "7d"}, "it qualifies on 2026-12-07"),
        (f"al2023@{C}", {"exclude": [C]}, "is excluded"),
        ("al2023@v20200101", {}, "image of al2023@v20200101 for Kubernetes 1.33 in us-west-2"),
    ],
)
def test_with_nothing_that_qualifies_there_is_no_fallback(alias, settings, phrase):
    assert phrase in refusal(three_releases(), settings_for(alias, **settings))


def test_a_release_with_an_excluded_image_is_not_promised_for_later():
    catalogue = MemoryCatalogue()
    images = catalogue.publish("al2023", C, 1)
    text = refusal(catalogue, settings_for(LATEST, minimumAge="7d", exclude=[images[ARM_STANDARD].id]))
    assert f"{C} is excluded" in text


@pytest.mark.parametrize(("settings", "release"), [({}, B), ({"minimumAge": "7d"}, B), ({"exclude": [B]}, A)])
def test_a_withdrawn_release_is_never_taken_however_old_it_gets(settings, release):
    catalogue = three_releases(c={"recommend": False})
    assert selected(catalogue, settings_for(LATEST, **settings), now=NOW + timedelta(days=99)).images.release == release


def test_while_aws_recommends_two_releases_the_older_is_taken_for_both():
    selection = selected(three_releases(c={"recommend": [ARM_STANDARD]}), settings_for(LATEST))
    assert selection.images.release == B
    assert f"AWS recommends {C} for only some images" in said(selection, "note")


@pytest.mark.parametrize("flaw", ["no parameter", "disabled", "gone"])
def test_stepping_back_passes_a_release_that_lacks_an_architecture(flaw):
    catalogue = three_releases(b={"without": [ARM_STANDARD] if flaw == "no parameter" else []})
    if flaw == "disabled":
        catalogue.change(catalogue.b[ARM_STANDARD], state="disabled")
    if flaw == "gone":
        del catalogue.held[catalogue.b[ARM_STANDARD].id]
    selection = selected(catalogue, settings_for(LATEST, minimumAge="7d"))
    assert selection.images.release == A
    assert f"{B} is not published in full" in said(selection, "note")


@pytest.mark.parametrize("step", [1, -1])
def test_a_second_build_of_a_release_does_not_hide_the_one_that_aws_names(step):
    catalogue = three_releases("bottlerocket")
    catalogue.add(image("bottlerocket-aws-k8s-1.33-x86_64-v1.9.0-ffffffff", 0, owner=catalogue.amazon))
    catalogue.held = dict(list(catalogue.held.items())[::step])
    assert selected(catalogue, settings_for("bottlerocket@latest", minimumAge="7d")).images.release == "v1.9.0"


@pytest.mark.parametrize(("version", "age"), [("2026.10.13", 0), ("latest", "7d")])
def test_a_strangers_namesake_is_not_taken_for_a_windows_release(version, age):
    catalogue = three_releases("windows2022")
    real = catalogue.b["standard", "amd64"]
    catalogue.add(image(real.name, 8, owner=STRANGER, owner_alias="amazon", windows=True))
    assert selected(catalogue, settings_for(f"windows2022@{version}", minimumAge=age)).terms == [{"id": real.id}]


def test_a_pointer_to_an_unavailable_image_is_an_error():
    catalogue = three_releases()
    catalogue.change(catalogue.c[ARM_STANDARD], state="pending")
    assert "from al2023@latest, is pending" in refusal(catalogue, settings_for(LATEST))


@pytest.mark.parametrize("alias", [LATEST, f"al2023@{C}"])
class TestDeprecatedRelease:
    @pytest.mark.parametrize("rule", [None, True])
    def test_is_used_with_a_warning(self, alias, rule):
        selection = selected(three_releases(c={"deprecated_in": -1}), settings_for(alias, includeDeprecated=rule))
        assert selection.images.release == C
        assert "was deprecated on 2026-11-30" in said(selection, "warning")

    def test_is_an_error_where_refused_and_no_reason_to_downgrade(self, alias):
        text = refusal(three_releases(c={"deprecated_in": -1}), settings_for(alias, includeDeprecated=False))
        assert "was deprecated on 2026-11-30" in text


class TestMissingBuild:
    def test_of_an_unrequested_variant_goes_unmentioned(self):
        catalogue = MemoryCatalogue(region="cn-north-1")
        catalogue.publish("al2023", C, 1, without=[ARM_NVIDIA])
        selection = selected(catalogue, settings_for(LATEST))
        assert list(names(selection)) == ["amd64", "arm64"]
        assert not said(selection, "warning")

    def test_that_was_requested_names_variant_and_region(self):
        catalogue = MemoryCatalogue(region="cn-north-1")
        catalogue.publish("al2023", C, 1, without=[ARM_NVIDIA])
        text = refusal(catalogue, settings_for(LATEST, variant="nvidia", architectures=["amd64", "arm64"]))
        assert "no nvidia arm64 image of al2023@latest for Kubernetes 1.33 in cn-north-1" in text

    def test_of_the_standard_variant_is_an_error_unless_architectures_leaves_it_out(self):
        catalogue = MemoryCatalogue()
        catalogue.publish("al2023", C, 1, without=[ARM_STANDARD])
        for emit in ("ids", "alias"):
            assert "set architectures: [amd64]." in refusal(catalogue, settings_for(LATEST, emit=emit))
        assert list(names(selected(catalogue, settings_for(LATEST, architectures="amd64")))) == ["amd64"]

    @pytest.mark.parametrize(
        ("alias", "settings", "newest"),
        [
            pytest.param(LATEST, {}, {"recommend": False}, id="recommended"),
            pytest.param(f"al2023@{B}", {}, {}, id="dated"),
            pytest.param(LATEST, {"minimumAge": "7d"}, {}, id="its first release is too young"),
            pytest.param(LATEST, {}, {"recommend": [ARM_NVIDIA]}, id="its first release is rolling out"),
        ],
    )
    def test_that_no_earlier_release_had_goes_unmentioned(self, alias, settings, newest):
        catalogue = three_releases(a={"without": [ARM_NVIDIA]}, b={"without": [ARM_NVIDIA]}, c=newest)
        selection = selected(catalogue, settings_for(alias, variant="nvidia", **settings))
        assert selection.terms == [{"id": catalogue.b["nvidia", "amd64"].id}]
        assert not said(selection, "warning")

    @pytest.mark.parametrize(
        ("settings", "remedy"),
        [({"variant": "nvidia"}, {"architectures": ["amd64"]}), ({"emit": "alias"}, {"waive": ["mixed-builds"]})],
    )
    def test_that_an_earlier_release_had_stops_the_run_until_the_class_lets_it_go(self, settings, remedy):
        catalogue = three_releases(b={"without": [ARM_NVIDIA]})
        (problem,) = refused(catalogue, settings_for(f"al2023@{B}", **settings))
        ((key, [value]),) = remedy.items()
        assert (problem.code, f"{key}: [{value}]" in problem.hint) == ("architecture-missing", True)
        assert selected(catalogue, settings_for(f"al2023@{B}", **settings, **remedy)).notices == ()

    def test_that_an_earlier_release_had_is_stepped_past(self):
        catalogue = three_releases(b={"without": [ARM_NVIDIA]})
        assert selected(catalogue, settings_for(LATEST, variant="nvidia", minimumAge="7d")).images.release == A


class TestEmitAlias:
    def test_writes_the_dated_alias_and_shows_every_variant(self):
        selection = selected(three_releases(), settings_for(LATEST, emit="alias", minimumAge="7d"))
        assert selection.terms == [{"alias": f"al2023@{B}"}]
        assert list(names(selection)) == ["amd64", "amd64-neuron", "amd64-nvidia", "arm64", "arm64-nvidia"]

    def test_leaves_out_fips_as_karpenters_alias_does(self):
        selection = selected(three_releases("bottlerocket"), settings_for("bottlerocket@latest", emit="alias"))
        assert selection.terms == [{"alias": "bottlerocket@v1.10.0"}]
        assert list(names(selection)) == ["amd64", "amd64-nvidia", "arm64", "arm64-nvidia"]

    def test_steps_back_for_an_excluded_gpu_image(self):
        catalogue = three_releases()
        settings = settings_for(LATEST, emit="alias", exclude=[catalogue.c[ARM_NVIDIA].id])
        assert selected(catalogue, settings).terms == [{"alias": f"al2023@{B}"}]

    def test_shows_a_variant_that_only_the_earlier_release_has(self):
        catalogue = three_releases(a={"recommend": False}, b={"recommend": False}, c={"without": [ARM_NVIDIA]})
        assert "arm64-nvidia" in names(selected(catalogue, settings_for(LATEST, emit="alias", minimumAge="7d")))


@pytest.mark.parametrize(
    ("variant", "requirement"),
    [
        ("standard", {"key": "karpenter.k8s.aws/instance-gpu-count", "operator": "DoesNotExist"}),
        ("nvidia", {"key": "karpenter.k8s.aws/instance-gpu-manufacturer", "operator": "In", "values": ["nvidia"]}),
        ("neuron", {"key": "karpenter.k8s.aws/instance-accelerator-count", "operator": "Exists"}),
    ],
)
def test_the_node_pool_requirements_fit_the_variant(variant, requirement):
    assert requirement in selected(three_releases(), settings_for(LATEST, variant=variant)).requirements


def test_an_alias_needs_a_kubernetes_version_or_a_cluster_to_ask():
    catalogue = three_releases()
    catalogue.eks["prod"] = EksCluster("prod", "1.33")
    assert "kubernetesVersion: is not set" in refusal(catalogue, settings_for(LATEST), kubernetes=None)
    assert selected(catalogue, settings_for(LATEST), None, cluster_name="prod").images.release == C


def test_al2_after_its_last_version_points_to_other_families():
    assert "AL2 ends with Kubernetes 1.32" in refusal(three_releases("al2"), settings_for("al2@latest"))
