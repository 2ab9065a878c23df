"""`pin` goes back to older images only where somebody asked for that, or the pinned ones must be left."""

import pytest

from nodeclass_provider.findings import NodeClassError
from tests.lifecycle.stacks import A, B, C, refused, two_stacks
from tests.support.environment import Withdrawals
from tests.support.project import selecting


@pytest.fixture
def prod():
    """Keeps the dated alias B, while a promotion has moved its pin to C."""
    staging, prod = two_stacks(target={"general": selecting(f"al2023@{B}")})
    staging.deploy(C)
    prod.promote_from(staging)
    prod.up()
    return prod


def test_a_kubernetes_upgrade_does_not_lead_back_to_the_dated_alias(prod):
    prod.config["kubernetesVersion"] = "1.34"
    with pytest.raises(NodeClassError, match=f"--release {C} .* still names the older {B}"):
        prod.up()
    with pytest.raises(NodeClassError, match=f"To stay on {C}, add --release {C}"):
        prod.pin()
    assert prod.pin(release=C).changes[0].change.kind == "upgrade"


def test_another_variant_does_not_lead_back_either(prod):
    prod.config["classes"]["general"]["variant"] = "nvidia"
    assert refused(prod.pin) == ["downgrade"]


@pytest.mark.parametrize("options", [{"release": B}, {"allow": ["downgrade"]}])
def test_a_downgrade_that_is_named_goes_through(prod, options):
    prod.pin(**options)
    assert prod.pinned() == B


def test_an_edited_alias_names_its_release(prod):
    prod.config["classes"]["general"] = selecting(f"al2023@{A}")
    prod.pin()
    assert prod.pinned() == A


@pytest.mark.parametrize("why", ["excluded", "withdrawn", "gone"])
def test_images_that_must_be_left_are_reason_enough(prod, why):
    if why == "excluded":
        prod.config["defaults"]["exclude"] = [C]
    elif why == "withdrawn":
        prod.packages = Withdrawals([C])
    else:
        del prod.aws.held[prod.config["pins"]["general"]["images"]["amd64"]["id"]]
    prod.pin()
    assert prod.pinned() == B
