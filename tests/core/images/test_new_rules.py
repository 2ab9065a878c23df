"""Where a rule that 0.1.0 lacked changes a choice, both of the lines that the error offers settle it."""

import asyncio
import random
import re
from collections import Counter

import pytest
import yaml

from nodeclass_provider.core.images.new_rules import overruled, with_inherited_hint
from nodeclass_provider.core.images.selection import Scope
from nodeclass_provider.model.findings import NodeClassError
from tests.core.images.test_against_brute_force import RULES, random_alias_case, random_terms_case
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


def test_one_line_keeps_the_images_and_the_other_moves_on():
    seen = Counter()
    for seed in range(1500):
        catalogue, terms, given, inherited = random_case(random.Random(seed))
        try:
            now, found = outcome(catalogue, terms, given, inherited)
            before, _ = outcome(catalogue, terms, given | {"waive": [*CHECKS, *RULES]})
        except NodeClassError:
            continue
        assert (found and found.ids) == (None if before == now else before), seed
        if not found:
            continue
        seen.update(found.problem.facts["rules"])
        keep, move = (yaml.safe_load(line) for line in re.findall(r"`(.*?)`", found.problem.hint))
        assert outcome(catalogue, terms, given | keep, inherited) == (before, None), seed
        moved, again = outcome(catalogue, terms, given | move, inherited)
        assert moved != before, seed
        assert again is None or again.ids != before, seed
    assert seen.keys() == {*RULES, "inherited-exclude"}, seen


def test_a_class_that_no_rule_touched_costs_no_look_up():
    catalogue = MemoryCatalogue(image("golden-1"), image("golden-2"))
    assert outcome(catalogue, [GOLDEN], {"exclude": ["golden-2"]})[1] is None
    asked, catalogue.asked = catalogue.asked, []
    selected(catalogue, settings_for(GOLDEN, exclude=["golden-2"]))
    assert asked == catalogue.asked


def test_a_failed_call_is_not_taken_for_no_change():
    catalogue = MemoryCatalogue(image("golden-1"), image("golden-2"))
    settings = settings_for(GOLDEN, exclude=["golden-2"])
    choice = selected(catalogue, settings).choice

    async def throttled(_):
        raise NodeClassError.of("", "throttled", code="aws-throttled")

    catalogue.search = throttled
    with pytest.raises(NodeClassError):
        asyncio.run(overruled(settings, [], choice, Scope(catalogue, NOW)))


@pytest.mark.parametrize("term", [GOLDEN, {"id": image("golden-1").id}])
def test_a_refusal_that_rests_on_the_defaults_names_the_waiver(term):
    error = NodeClassError(*refused(MemoryCatalogue(image("golden-1")), settings_for(term, exclude=["golden-1"])))
    assert "waive: [inherited-exclude]" in str(with_inherited_hint(error, []))
    assert "inherited-exclude" not in str(with_inherited_hint(error, ["golden-1"]))
