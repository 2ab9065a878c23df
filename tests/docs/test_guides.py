"""The README, the guides and the runbooks, as they are written. The Terraform guide is followed in tests/terraform."""

import pytest

from tests.commands.cluster.live import PATHS, create
from tests.docs.company import FIRST, SECOND, THIRD
from tests.support.karpenter_objects import pdb, pod
from tests.support.project import NETWORK, selecting

pytestmark = pytest.mark.xdist_group("guides")


def copy_stack(project, source, *others):
    for other in others:
        project.write(f"Pulumi.{other}.yaml", project.read(f"Pulumi.{source}.yaml").replace(source, other))


@pytest.fixture
def adopted(company, guide):
    """The company, a month after it followed the first guide."""
    page = guide("docs/start.md")
    page.follow(until="pulumi stack init")
    copy_stack(company.project, "staging", "canary", "prod")
    before = company.nodes()
    page.follow(until="nodeclass status")
    company.merge()
    page.follow()
    assert company.nodes() == before
    return company


@pytest.fixture
def in_waves(adopted, guide):
    """The company with the fleet guide's file. Staging has run a new release for four days, and canary is due."""
    adopted.release(SECOND, "staging", days_ago=4)
    page = guide("docs/fleet.md")
    page.follow(until="status --all")
    adopted.merge()
    page.follow()
    return adopted


def on(*, staging=FIRST, canary=FIRST, prod=FIRST):
    builds = {"staging": staging, "canary": canary, "prod": prod}
    return {cluster: build if "-" in build else f"1.33-{build}" for cluster, build in builds.items()}


def test_choosing_images(adopted, guide):
    adopted.go_to(days_ago=2)
    adopted.publish(SECOND)
    for name, age in (("x86_64-2", 20.1), ("arm64-2", 20.1), ("x86_64-3", 3.1)):
        architecture = name.partition("-")[0]
        adopted.sandbox.add_image(f"golden-{name}", architecture=architecture, age_days=age, tags={"approved": "true"})
    guide("docs/images.md").follow()
    adopted.project.nodeclass("review", "--stack", "staging", "--fail-on", "replacement")


def test_keys_and_labels(adopted, guide):
    guide("docs/keys-and-labels.md").follow()


def test_promoting_and_rolling_back(adopted, guide):
    adopted.go_to(days_ago=4)
    adopted.publish(SECOND)
    page = guide("docs/promote.md")
    page.follow(until="--min-soak")
    adopted.merge()
    adopted.go_to(days_ago=1)
    page.follow(until="rollback")
    adopted.merge()
    assert adopted.builds() == on(staging=SECOND, prod=SECOND)

    adopted.go_to(days_ago=0)
    page.follow(until="promote")
    adopted.merge()
    assert adopted.builds() == on(staging=SECOND)
    page.follow()


def test_reviewing(adopted, guide):
    adopted.release(SECOND, "staging", days_ago=4)
    adopted.project.nodeclass("promote", "--from", "staging", "--to", "prod", "--render")
    guide("docs/review.md").follow()


def test_following_a_roll_out(adopted, guide):
    server = adopted.servers["prod"]
    nodes = [node["metadata"]["name"] for node in server.request("GET", PATHS["Node"])["items"]]
    server.request("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
    create(server, pdb(), *(pod(number, nodeName=name) for number, name in enumerate(nodes[:2], 1)))
    adopted.release(SECOND, "staging", "prod", days_ago=0)
    page = guide("docs/rollouts.md")
    page.follow(until="--wait")
    server.request("DELETE", PATHS["PodDisruptionBudget"])
    adopted.sync()
    page.follow()


def test_a_roll_out_is_not_complete_for_a_merge_that_the_clone_has_not_fetched(adopted):
    project, rollout = adopted.project, ("rollout", "--stack", "staging", "--fail-on", "incomplete")
    before = project.git("rev-parse", "origin/main")
    adopted.publish(SECOND)
    project.nodeclass("render", "--stack", "staging")
    project.commit()
    project.git("push")
    project.git("update-ref", "refs/remotes/origin/main", before)
    project.nodeclass(*rollout, "--no-fetch")

    (project.path / "../origin").rename(project.path / "../away")
    assert "git-failed" in project.nodeclass(*rollout, code=1).codes
    (project.path / "../away").rename(project.path / "../origin")
    assert project.report(*rollout, code=3)["general"]["state"] == "unsynced"


def test_taking_a_bad_release_back(in_waves, guide):
    in_waves.release(SECOND, "prod", days_ago=1)
    assert in_waves.builds() == on(staging=SECOND, canary=SECOND, prod=SECOND)
    in_waves.go_to(days_ago=0)
    guide("docs/runbooks/bad-release.md", in_waves.sync).follow()
    assert in_waves.builds() == on()

    in_waves.release(THIRD, "staging", days_ago=0)
    assert in_waves.builds() == on(staging=THIRD)

    in_waves.project.nodeclass("unblock", SECOND)
    in_waves.merge()
    in_waves.release(SECOND, "prod", days_ago=0)
    assert in_waves.builds() == on(staging=THIRD, prod=SECOND)


def test_upgrading_kubernetes(in_waves, guide):
    in_waves.release(SECOND, "prod", days_ago=3.5)
    in_waves.go_to(days_ago=3)
    in_waves.publish(THIRD)
    page = guide("docs/runbooks/kubernetes-upgrade.md")
    page.follow(until="rollout")
    in_waves.merge()
    in_waves.go_to(days_ago=0)
    page.follow()
    in_waves.merge()
    assert in_waves.builds() == on(staging=f"1.34-{THIRD}", canary=f"1.34-{THIRD}", prod=SECOND)

    in_waves.project.git("revert", "--no-edit", "--mainline", "1", "HEAD")
    in_waves.project.git("push")
    in_waves.sync()
    assert in_waves.builds() == on(staging=f"1.34-{THIRD}", canary=SECOND, prod=SECOND)


def test_security_questions(adopted, guide):
    adopted.release(SECOND, "staging", days_ago=10)
    adopted.release(SECOND, "canary", days_ago=6)
    guide("docs/security.md").follow()


def test_the_readme(company, guide):
    company.go_to(days_ago=9)
    project = company.project
    company.publish(SECOND)
    company.sandbox.recommend("al2023", FIRST)
    project.write("chart/values.yaml", project.read("chart/values.yaml").replace("50Gi", "10Gi"))
    page = guide("README.md")
    page.follow(until="make demo")
    page.skip(until="__main__.py")  # `make demo` has a test of its own, and this is `make test`.
    page.follow(until="nodeclass pin")
    copy_stack(project, "prod", "staging")
    project.init("staging")
    project.init("prod")
    page.follow(until="nodeclass promote")
    company.merge()

    company.go_to(days_ago=4)
    company.sandbox.recommend("al2023", SECOND)
    project.nodeclass("render", "--stack", "staging")
    company.merge()
    page.follow()
    assert project.pinned("prod") == {"general": SECOND}


def test_classes_in_code(project, guide):
    network = {key: value for key, value in NETWORK.items() if key != "role"}
    project.configure("dev", {"general": selecting("al2023@latest")}, defaults={"spec": network})
    guide("docs/languages.md").follow()
    assert project.manifest("dev", "general")["spec"]["role"] == "KarpenterNodeRole"


def test_publishing(project, sandbox, guide):
    builds = {"proven": 12.1, "candidate": 1.1}
    ids = {
        f"nodes:{key}": sandbox.add_image(f"build-{number}", age_days=age)
        for number, (key, age) in enumerate(builds.items(), 1)
    }
    project.configure("dev", **ids)
    guide("docs/publishing.md").follow()
