"""Where a rule that 0.1.0 lacked changes a choice, both of the lines that the error offers settle it."""

import asyncio

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.policy import with_inherited_hint
from nodeclass_provider.images.selection import Scope
from tests.core.images.test_against_brute_force import random_alias_case, random_terms_case
from tests.support.catalogue import NOW, MemoryCatalogue, image, refused, selected, settings_for

GOLDEN = {"name": "golden-*"}
CHECKS = ["kubernetes-skew", "al2-end-of-life"]


def outcome(catalogue, terms, given, inherited=()):
    """The ids that a class gets, and what overruled its earlier ones."""
    own = given.get("exclude", [])
    exclude = own if "inherited-exclude" in given.get("waive", ()) else [*inherited, *own]
    settings = settings_for(*terms, **given | {"exclude": exclude})
    choice = selected(catalogue, settings, "1.32").choice
    return choice.ids, asyncio.run(overruled(settings, own, choice, Scope(catalogue, NOW, "1.32")))


def random_case(dice):
    if dice.random() < 0.5:
        catalogue, terms, given = random_terms_case(dice)
        # As in EC2, a copy is the same build for the same architecture.
        for each in list(catalogue.held.values()):
            if source := catalogue.held.get(each.source_id):
                catalogue.change(each, name=source.name, architecture=source.architecture)
            elif each.source_id:
                catalogue.change(each, name="web-3", architecture="amd64")
        inheritable = sorted(catalogue.held)
    else:
        catalogue, family, version, given, releases, _ = random_alias_case(dice)
        terms, inheritable = [f"{family}@{version}"], list(releases)
    return catalogue, terms, given | {"waive": CHECKS}, dice.sample(inheritable, dice.choice([0, 0, 1]))


@pytest.mark.parametrize("term", [GOLDEN, {"id": image("golden-1").id}])
def test_a_refusal_that_rests_on_the_defaults_names_the_waiver(term):
    error = NodeClassError(*refused(MemoryCatalogue(image("golden-1")), settings_for(term, exclude=["golden-1"])))
    assert "waive: [inherited-exclude]" in str(with_inherited_hint(error, []))
    assert "inherited-exclude" not in str(with_inherited_hint(error, ["golden-1"]))
