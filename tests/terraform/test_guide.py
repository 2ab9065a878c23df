import shutil

from tests.docs.guide import Guide
from tests.support.project import ROOT


def test_the_guide_runs_as_it_is_written(checkout, sandbox):
    checkout.path = checkout.path.with_name("prod")
    checkout.path.mkdir()
    checkout.sh("git init")
    shutil.copytree(ROOT / "examples/terraform-module", checkout.path / "modules/nodeclass")
    sandbox.recommend("al2023", "v20260714")
    page = Guide("docs/terraform.md", checkout)
    page.follow(until="nodeclass init")
    sandbox.publish_release("al2023", "v20261101")
    page.follow(until="tofu show")
    page.follow(until="nodeclass init")
    page.skip()  # test_roots.py takes three clusters' classes over by these steps.
    page.check()
    assert "v20260714" in (checkout.path / "manifests/general.yaml").read_text()
