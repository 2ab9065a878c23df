"""Images that a floating class passes over unasked: withdrawn, without a kubelet, or of an incomplete build."""

import pytest

from tests.support.catalogue import MemoryCatalogue, codes, image, names, refused, selected, settings_for

EKS = {"name": "amazon-eks-node-al2023-*-standard-1.33-*"}
GOLDEN = {"name": "golden-*"}
BEFORE, WITHDRAWN, AFTER = "v20260304", "v20260311", "v20260318"


def releases(*published):
    catalogue = MemoryCatalogue()
    for age, release in zip((20, 10, 1), published, strict=False):
        catalogue.publish("al2023", release, age)
    return catalogue


class TestWithdrawnRelease:
    @pytest.mark.parametrize("term", ["al2023@latest", EKS])
    @pytest.mark.parametrize("settings", [{"minimumAge": "7d"}, {"exclude": [AFTER]}])
    def test_is_not_stepped_back_onto(self, term, settings):
        catalogue = releases(BEFORE, WITHDRAWN, AFTER)
        selection = selected(catalogue, settings_for(term, **settings))
        assert selection.images.release == BEFORE
        assert "withdrawn-release" not in codes(selection)
        waived = settings_for(term, waive=["withdrawn-release"], **settings)
        assert selected(catalogue, waived).images.release == WITHDRAWN

    def test_is_not_taken_while_ssm_still_recommends_it(self):
        catalogue = releases(BEFORE, WITHDRAWN)
        assert selected(catalogue, settings_for("al2023@latest")).images.release == BEFORE
        path = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/standard/recommended/image_id"
        assert [p.code for p in refused(catalogue, settings_for({"ssmParameter": path}))] == ["withdrawn-release"]

    @pytest.mark.parametrize("term", [f"al2023@{WITHDRAWN}", {"name": EKS["name"][:-1] + WITHDRAWN}])
    def test_is_used_where_it_is_named_with_one_warning(self, term):
        selection = selected(releases(BEFORE, WITHDRAWN, AFTER), settings_for(term))
        assert (selection.images.release, codes(selection)) == (WITHDRAWN, ["withdrawn-release"])

    def test_is_offered_where_nothing_else_qualifies(self):
        (problem,) = refused(releases(WITHDRAWN, AFTER), settings_for("al2023@latest", exclude=[AFTER]))
        assert "waive: [withdrawn-release]" in problem.hint


NODE = image("bottlerocket-aws-k8s-1.33-x86_64-v1.51.0-0a1b2c3d", 20)
STOCK = [
    "al2023-ami-2023.6.20261101.0-kernel-6.1-x86_64",
    "al2023-ami-minimal-2023.6.20261101.0-kernel-6.12-x86_64",
    "amzn2-ami-kernel-5.10-hvm-2.0.20261101.0-x86_64-gp2",
    "Windows_Server-2022-English-Full-Base-2026.11.10",
    "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101",
]
FOR_OTHER_USES = [
    "bottlerocket-aws-ecs-2-x86_64-v1.51.0-0a1b2c3d",
    "bottlerocket-aws-ecs-2-nvidia-x86_64-v1.51.0-0a1b2c3d",
    "acme-bottlerocket-aws-ecs-1-x86_64-v1.51.0-0a1b2c3d-encrypted",
    "al2023-ami-ecs-hvm-2023.0.20261101-kernel-6.1-x86_64",
    "amzn2-ami-ecs-gpu-hvm-2.0.20261101-x86_64-ebs",
    "Windows_Server-2022-English-Core-ECS_Optimized-2026.11.10",
]


class TestImageWithoutKubelet:
    @pytest.mark.parametrize("name", STOCK + FOR_OTHER_USES)
    def test_is_passed_over_by_a_search_and_refused_by_id(self, name):
        other = image(name, 1)
        catalogue = MemoryCatalogue(NODE, other)
        selection = selected(catalogue, settings_for({"name": "*"}, family="Bottlerocket"))
        assert (names(selection), codes(selection)) == ({"amd64": NODE.name}, [])
        assert [p.code for p in refused(catalogue, settings_for({"id": other.id}, family="AL2023"))] == ["no-kubelet"]

    @pytest.mark.parametrize("name", STOCK)
    def test_may_be_given_one_by_custom_user_data(self, name):
        assert names(selected(MemoryCatalogue(image(name)), settings_for({"name": name}, family="Custom")))

    @pytest.mark.parametrize(
        "name", [f"{STOCK[0]}-hardened-7", "al2023-ami-eks-2023.6.20261101.0-x86_64", "ecs-team-7"]
    )
    def test_is_not_assumed_of_a_name_that_only_resembles_one(self, name):
        assert names(selected(MemoryCatalogue(image(name)), settings_for({"name": name}, family="AL2023")))

    def test_that_alone_matches_names_the_waiver_which_works(self):
        catalogue, term = MemoryCatalogue(image(FOR_OTHER_USES[0])), {"name": "bottlerocket-aws-*"}
        (problem,) = refused(catalogue, settings_for(term))
        assert "waive: [no-kubelet]" in problem.hint
        assert names(selected(catalogue, settings_for(term, waive=["no-kubelet"])))


def build(number, arch="amd64", age=None, form="golden-{cpu}-{number}", **fields):
    name = form.format(cpu={"amd64": "x86_64"}.get(arch, arch), number=number)
    return image(name, 30 - number * 5 if age is None else age, arch=arch, **fields)


PAIR = [build(2), build(2, "arm64")]
BOTH_TAKE_2 = {"amd64": "golden-x86_64-2", "arm64": "golden-arm64-2"}


class TestBuild:
    @pytest.mark.parametrize(
        ("twin", "settings"),
        [
            pytest.param([], {}, id="missing"),
            pytest.param([build(3, "arm64", state="disabled")], {}, id="disabled"),
            pytest.param([build(3, "arm64", state="pending")], {}, id="pending"),
            pytest.param([build(3, "arm64", deprecated_in=-1)], {}, id="deprecated"),
            pytest.param([build(3, "arm64")], {"exclude": ["golden-arm64-3"]}, id="excluded"),
            pytest.param([build(3, "arm64", 1)], {"minimumAge": "7d"}, id="too young"),
        ],
    )
    def test_is_passed_over_whole_where_one_of_its_images_is(self, twin, settings):
        catalogue = MemoryCatalogue(*PAIR, build(3), *twin)
        selection = selected(catalogue, settings_for(GOLDEN, **settings))
        assert (names(selection), codes(selection)) == (BOTH_TAKE_2, ["stepped-back"])
        for more in ({"waive": ["mixed-builds"]}, {"architectures": ["amd64"]}):
            assert names(selected(catalogue, settings_for(GOLDEN, **settings, **more)))["amd64"] == "golden-x86_64-3"

    def test_is_known_where_amd64_goes_without_saying(self):
        catalogue = MemoryCatalogue(*(build(n, form="golden-{number}") for n in (2, 3)), PAIR[1])
        assert names(selected(catalogue, settings_for(GOLDEN)))["amd64"] == "golden-2"

    def test_is_sought_further_back_where_each_architecture_lost_a_different_one(self):
        lost = [build(3, state="disabled"), build(4, "arm64", state="disabled")]
        catalogue = MemoryCatalogue(*PAIR, *lost, build(3, "arm64"), build(4))
        assert names(selected(catalogue, settings_for(GOLDEN))) == BOTH_TAKE_2

    def test_that_is_broken_with_none_to_go_back_to_stops_the_run(self):
        catalogue = MemoryCatalogue(PAIR[1], build(3), build(3, "arm64", state="disabled"))
        assert [problem.code for problem in refused(catalogue, settings_for(GOLDEN))] == ["mixed-builds"]

    def test_is_not_read_into_times_that_once_agreed_by_chance(self):
        catalogue = MemoryCatalogue(*PAIR, build(1203, age=1), build(1207, "arm64", 1))
        selection = selected(catalogue, settings_for(GOLDEN))
        assert (names(selection), codes(selection)) == (
            {"amd64": "golden-x86_64-1203", "arm64": "golden-arm64-1207"},
            [],
        )

    def test_does_not_override_an_exact_reference(self):
        catalogue = MemoryCatalogue(*PAIR, build(3))
        settings = settings_for({"name": "golden-x86_64-*"}, {"id": PAIR[1].id})
        assert names(selected(catalogue, settings))["amd64"] == "golden-x86_64-3"

    def test_that_has_held_a_class_back_for_a_month_is_a_warning(self):
        catalogue = MemoryCatalogue(build(2, age=40), build(2, "arm64", 40), build(9, age=1))
        assert [(n.code, n.severity) for n in selected(catalogue, settings_for(GOLDEN)).notices] == [
            ("mixed-builds", "warning")
        ]


class TestArchitecture:
    def test_whose_own_term_finds_nothing_is_not_dropped(self):
        catalogue, terms = MemoryCatalogue(build(2)), ({"name": "golden-x86_64-*"}, {"name": "golden-arm64-*"})
        (problem,) = refused(catalogue, settings_for(*terms))
        assert (problem.code, problem.facts["architecture"]) == ("architecture-missing", "arm64")
        assert list(names(selected(catalogue, settings_for(*terms, architectures=["amd64"])))) == ["amd64"]

    @pytest.mark.parametrize("state", ["pending", "failed"])
    def test_that_never_had_an_image_is_not_missed(self, state):
        selection = selected(MemoryCatalogue(build(2), build(2, "arm64", state=state)), settings_for(GOLDEN))
        assert (list(names(selection)), codes(selection)) == (["amd64"], [])
