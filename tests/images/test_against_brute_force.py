"""The resolver against the rules, restated as plainly as possible, over seeded random catalogues."""

import random
from collections import Counter
from datetime import timedelta
from fnmatch import fnmatchcase

from nodeclass_provider.findings import NodeClassError
from tests.support.catalogue import (
    ACCOUNT,
    BOTH,
    BUILDER,
    BUILDS,
    NOW,
    STRANGER,
    MemoryCatalogue,
    image,
    selected,
    settings_for,
)

RUNS = 1500
ERROR = None
RULES = ("excluded-copy", "withdrawn-release", "mixed-builds", "no-kubelet")
ECS = "bottlerocket-aws-ecs-2-x86_64-v1.51.0-0a1b2c3d"
WITHDRAWN = ("v20260128", "v20260311")
DATES = ("v20260120", "v20260128", "v20260129", "v20260304", "v20260311", "v20260318")


def outcome(catalogue, terms, settings):
    try:
        return selected(catalogue, settings_for(*terms, **settings), "1.32").images.ids
    except NodeClassError:
        return ERROR


def deprecated(each):
    return each.deprecates is not None and each.deprecates <= NOW


def too_young(each, settings):
    return NOW - each.created < settings["minimumAge"]


def random_policy(dice, excludable):
    return {
        "minimumAge": timedelta(days=dice.choice([0, 0, 0, 5, 10])),
        "exclude": dice.sample(excludable, min(len(excludable), dice.choice([0, 0, 1, 2]))),
        "includeDeprecated": dice.choice([None, True, False]),
        "architectures": dice.choice([None, None, None, ["amd64"], ["arm64"], list(BOTH)]),
        "waive": [rule for rule in RULES if dice.random() < 0.25],
    }


def random_terms_case(dice):
    """Few names and ages, so that ties are common."""
    catalogue = MemoryCatalogue()
    for number in dice.sample(range(99), dice.randint(1, 14)):
        owner = dice.choice([ACCOUNT, ACCOUNT, ACCOUNT, BUILDER, STRANGER, catalogue.amazon])
        name = dice.choice(["web", "web", "web", "db"]) + dice.choice(["-1", "-2", "-3"] * 6 + ["-gpu"])
        source = dice.choice(
            [None, None, "ami-000000aa", *[i.id for i in catalogue.held.values() if i.owner == ACCOUNT]]
        )
        made = image(
            ECS if dice.random() < 0.04 else name,
            dice.choice([1, 5, 10, 20, 20]),
            id=f"ami-{number:08}",
            arch=dice.choice([*BOTH * 5, "i386"]),
            owner=owner,
            owner_alias="amazon" if owner == catalogue.amazon else None,
            deprecated_in=dice.choice([None, None, None, 5, 0, -5]),
            state=dice.choice(["available"] * 10 + ["pending", "disabled"]),
            source_id=source,
            source_region=source and ("eu-west-1" if source == "ami-000000aa" else catalogue.region_name),
            copied=bool(source) and dice.random() < 0.5,
        )
        catalogue.add(made, {key: "yes" for key in ("ok", "ec2:SharedTag/ok") if dice.random() < 0.6})
        catalogue.put(f"/{made.id}", made.id)
    ids = list(catalogue.held)

    def term():
        search = dice.choice([{"name": "web-*"}, {"name": "*"}, {"tags": {"ok": "yes"}}, {"name": "*-1"}])
        search |= dice.choice([{}, {}, {}, {"owner": "self"}, {"owner": BUILDER}, {"tags": {"ec2:SharedTag/ok": "*"}}])
        target = dice.choice([*ids * 3, "ami-000000ff"])
        shared_tag = {"tags": {"ec2:SharedTag/ok": "yes"}}
        chosen = dice.choice([search, search, search, shared_tag, {"id": target}, {"ssmParameter": f"/{target}"}])
        return chosen | dice.choice([{}, {}, {"includeDeprecated": True}, {"includeDeprecated": False}])

    return catalogue, [term() for _ in range(dice.randint(1, 3))], random_policy(dice, [*ids, "ami-000000aa", "web-3"])


def search_matches(term, each, tags):
    if "owner" in term:
        trusted = each.owner == {"self": ACCOUNT}.get(term["owner"], term["owner"])
    elif "name" in term or "ec2:SharedTag/ok" in term["tags"]:
        trusted = each.owner == ACCOUNT or each.owner_alias == "amazon"
    else:
        trusted = True
    return trusted and fnmatchcase(each.name, term.get("name", "*")) and term.get("tags", {}).keys() <= tags.keys()


def original(each, catalogue):
    """The first image of which this is a copy, or a copy of a copy."""
    source = catalogue.held.get(each.source_id)
    if source and (each.copied or each.name == source.name):
        return original(source, catalogue)
    return "ami-000000aa" if each.source_id == "ami-000000aa" else each.id


def excluded(each, catalogue, settings, owners):
    if {each.id, each.name} & set(settings["exclude"]):
        return True
    listed = [
        other
        for other in catalogue.held.values()
        if other.id in settings["exclude"] or (other.name in settings["exclude"] and other.owner in owners)
    ]
    originals = {*settings["exclude"], *(original(other, catalogue) for other in listed)}
    return "excluded-copy" not in settings["waive"] and original(each, catalogue) in originals


def best_first(pool):
    by_id = sorted(pool, key=lambda each: each.id)
    return sorted(by_id, key=lambda each: (not deprecated(each), each.created, each.name), reverse=True)


def terms_by_the_rules(catalogue, terms, settings):
    def matches(term, each):
        exact = term.get("id") or term.get("ssmParameter", "")[1:]
        return each.id == exact if exact else search_matches(term, each, catalogue.tags[each.id])

    found = [[each for each in catalogue.held.values() if matches(term, each)] for term in terms]
    owners = {ACCOUNT, *(each.owner for images in found for each in images)}
    offered, retired, usable, barred = set(), set(), {}, set()
    for term, images in zip(terms, found, strict=True):
        exact = "id" in term or "ssmParameter" in term
        rule = term.get("includeDeprecated", settings["includeDeprecated"])
        if exact and not any(each.state == "available" and each.architecture in BOTH for each in images):
            return ERROR
        for each in images:
            no_node = each.name == ECS and "no-kubelet" not in settings["waive"]
            if each.architecture not in (settings["architectures"] or BOTH) or (no_node and not exact):
                continue
            if each.state != "available":
                barred.add(each)
                retired |= {each.architecture} if each.state == "disabled" else set()
                continue
            offered.add(each.architecture)
            refused = no_node or (deprecated(each) and (rule is False if exact else rule is not True))
            if not (refused or too_young(each, settings) or excluded(each, catalogue, settings, owners)):
                usable.setdefault(each, exact)
            elif exact:
                return ERROR
            else:
                barred.add(each)

    best = {}
    for architecture in settings["architectures"] or offered | retired:
        pool = [each for each in usable if each.architecture == architecture]
        if len({"gpu" in each.name for each in pool}) != 1:
            return ERROR
        best[architecture] = best_first(pool)[0]
    if "mixed-builds" not in settings["waive"] and not any(usable[each] for each in best.values()):
        best = in_step(best, usable, barred - usable.keys())
    return {architecture: each.id for architecture, each in best.items()} if best else ERROR


def in_step(best, usable, barred):
    """Here the images of one build have one name."""
    names = {each.name for each in best.values()}
    series = {name.rstrip("123") for name in names}
    if len(names) < 2 or len(series) > 1:
        return best
    twin_is_barred = any(each.name in names - {best[each.architecture].name} for each in barred)
    ranked = best_first(usable)
    builds = [
        {arch: next((each for each in ranked if (each.name, each.architecture) == (name, arch)), None) for arch in BOTH}
        for name in {each.name for each in ranked if each.name.rstrip("123") in series}
    ]
    complete = [build for build in builds if all(build.values())]
    common = min(complete, key=lambda build: max(map(ranked.index, build.values())), default=None)
    if twin_is_barred or (common and set(common.values()) & set(best.values())):
        return common
    return best


def test_terms_resolve_as_the_rules_say():
    seen = Counter()
    for seed in range(RUNS):
        case = random_terms_case(random.Random(seed))
        expected = terms_by_the_rules(*case)
        assert outcome(*case) == expected, f"seed {seed}: {case[1:]}"
        seen[len(expected or ())] += 1
    assert min(seen[0], seen[1], seen[2]) > RUNS / 10, seen


def random_alias_case(dice):
    """Also gives each release's images, oldest release first, and the release that is recommended for each build."""
    family = dice.choice(["al2023", "al2023", "al2", "bottlerocket", "windows2022"])
    form = {"bottlerocket": "v1.{}.0", "windows2022": "2026.10.{:02}"}.get(family)
    builds = [(variant, arch) for variant, architectures in BUILDS[family].items() for arch in architectures]
    catalogue, releases, recommended = MemoryCatalogue(), {}, {}
    count = dice.randint(1, 6)
    for index in range(count):
        release = form.format(index + 7) if form else DATES[index]
        pointed_at = dice.choice([builds] * 5 + [[], dice.sample(builds, 2)]) if index else builds
        releases[release] = catalogue.publish(
            family,
            release,
            # A release may be published after its successor.
            (count - index) * 4 + dice.choice([0, 0, -3, -6]) % 7 - 3,
            kubernetes="1.32",
            without=[build for build in builds if dice.random() < 0.07],
            recommend=pointed_at,
            deprecated_in=dice.choice([None] * 5 + [-1]),
        )
        recommended |= {build: release for build in releases[release] if build in pointed_at}
    catalogue.held = dict(dice.sample(list(catalogue.held.items()), len(catalogue.held)))

    settings = random_policy(dice, [*releases, *releases, *sorted(catalogue.held)[:8]])
    variant = dice.choice(list(BUILDS[family]))
    if family != "windows2022" and dice.random() < 0.25:
        variant, settings["emit"] = "standard", "alias"
    if not set(settings["architectures"] or ()) <= set(BUILDS[family][variant]):
        settings["architectures"] = None
    version = dice.choice(["latest", "latest", "latest", dice.choice(list(releases))])
    return catalogue, family, version, settings | {"variant": variant}, releases, recommended


def alias_by_the_rules(family, version, settings, releases, recommended):
    as_alias = settings.get("emit") == "alias"
    wanted = [
        (variant, arch)
        for variant, architectures in BUILDS[family].items()
        for arch in architectures
        if (variant != "fips" if as_alias else variant == settings["variant"])
        and arch in (settings["architectures"] or BOTH)
    ]
    if as_alias:
        needed = {build for build in wanted if build[0] == "standard"}
    else:
        needed = {
            build for build in wanted if build[0] == "standard" or build[1] == "amd64" or settings["architectures"]
        }

    order = list(releases)

    def images(release):
        return {build: releases[release][build] for build in wanted if build in releases[release]}

    def flaws(release):
        found = set() if needed <= images(release).keys() else {"incomplete"}
        withdrawn = release in WITHDRAWN and version == "latest" and "withdrawn-release" not in settings["waive"]
        for each in images(release).values():
            if withdrawn or release in settings["exclude"] or each.id in settings["exclude"]:
                found.add("step back")
            elif deprecated(each) and settings["includeDeprecated"] is False:
                found.add("deprecated")
            elif too_young(each, settings):
                found.add("step back")
        before = {build for earlier in order[: order.index(release)] for build in images(earlier)}
        if before - images(release).keys() and "mixed-builds" not in settings["waive"]:
            found.add("dropped")
        return found

    # Windows has no dated parameters, so even a dated alias needs the recommended image to learn its owner.
    if (version == "latest" or family == "windows2022") and not needed <= recommended.keys():
        return ERROR
    candidates = [version]
    if version == "latest":
        ceiling = min(order.index(recommended[build]) for build in wanted if build in recommended)
        candidates = [order[ceiling]]
        if "step back" in flaws(order[ceiling]) and "incomplete" not in flaws(order[ceiling]):
            candidates = order[:ceiling][::-1]
    for release in candidates:
        if not flaws(release):
            return {
                arch + (f"-{variant}" if as_alias and variant != "standard" else ""): each.id
                for (variant, arch), each in images(release).items()
            }
    return ERROR


def test_aliases_resolve_as_the_rules_say():
    seen = Counter()
    for seed in range(RUNS):
        catalogue, family, version, settings, releases, recommended = random_alias_case(random.Random(seed))
        expected = alias_by_the_rules(family, version, settings, releases, recommended)
        assert outcome(catalogue, [f"{family}@{version}"], settings) == expected, f"seed {seed}: {version} {settings}"
        seen["error" if expected is ERROR else "searched" if "search" in catalogue.asked else "direct"] += 1
    assert min(seen["error"], seen["searched"], seen["direct"]) > RUNS / 10, seen
