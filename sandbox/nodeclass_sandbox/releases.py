"""Publishing and recommending releases of the public images, as AWS does."""

from collections.abc import Iterable
from datetime import timedelta

from nodeclass_sandbox.accounts import REGIONS
from nodeclass_sandbox.families import family_named
from nodeclass_sandbox.state import AWS, Build, Image, State, image_id_for, in_days

_SYNONYMS = {"amd64": "x86_64", "aarch64": "arm64", "core": "standard", "gpu": "nvidia"}


def publish(
    state: State,
    family: str,
    release: str | None = None,
    *,
    age_days: float = 0.0,
    regions: Iterable[str] = REGIONS,
    kubernetes: Iterable[str] | None = None,
    recommended: bool = True,
) -> str:
    rules, created, regions = family_named(family), in_days(-age_days), tuple(regions)
    if release is None:
        release = rules.next_release(created.date(), {key[2] for key in state.releases if key[0] == family})
    elif not rules.is_release(release):
        raise ValueError(f"Releases of {family} are spelt like {rules.example}, not {release!r}.")
    versions = rules.kubernetes if kubernetes is None else kubernetes
    builds = tuple(Build(release, version, *kind) for version in versions for kind in rules.kinds(release))

    for region in regions:
        owner = rules.owner(region)
        for build in builds:
            name = rules.image_name(build)
            # Standard is the oldest of a release, so that code which just takes the newest gets a GPU image.
            moment = created - timedelta(seconds={"nvidia": 0, "standard": 60}.get(build.variant, 30))
            image = Image(
                image_id_for(region, owner, name),
                name,
                owner,
                region,
                moment,
                build.architecture,
                deprecated=moment + timedelta(days=730),
                public=True,
                volumes=rules.volumes(build),
                platform=rules.platform,
                owner_alias="amazon",
            )
            state.put_image(image)
            _write(state, region, rules.parameters(build, image.id, recommended=False))
        earlier = state.releases.get((family, region, release))
        state.releases[family, region, release] = created, (*(earlier[1] if earlier else ()), *builds)
    if recommended:
        recommend(state, family, release, regions)
    return release


def recommend(state: State, family: str, release: str, regions: Iterable[str] | None = None) -> None:
    """With no regions given, wherever the release is published."""
    rules = family_named(family)
    if regions is None:
        regions = [key[1] for key in state.releases if (key[0], key[2]) == (family, release)] or REGIONS
    for region in regions:
        for build in _builds(state, family, release, region):
            image_id = image_id_for(region, rules.owner(region), rules.image_name(build))
            _write(state, region, rules.parameters(build, image_id, recommended=True))


def published(state: State, family: str, region: str) -> list[str]:
    family_named(family)
    dated = [(created, key[2]) for key, (created, _) in state.releases.items() if key[:2] == (family, region)]
    return [release for _, release in sorted(dated)]


def image_of(state: State, family: str, build: Build, region: str) -> str:
    rules = family_named(family)
    architecture, variant = (_SYNONYMS.get(word, word) for word in (build.architecture, build.variant))
    build = Build(build.release, build.kubernetes, architecture, variant)
    if build not in _builds(state, family, build.release, region):
        raise LookupError(f"{family} {build.release} has no {variant} {architecture} image for {build.kubernetes}.")
    return image_id_for(region, rules.owner(region), rules.image_name(build))


def _builds(state: State, family: str, release: str, region: str) -> tuple[Build, ...]:
    if (family, region, release) not in state.releases:
        raise LookupError(f"{family} {release} is not published in {region}.")
    return state.releases[family, region, release][1]


def _write(state: State, region: str, values: dict[str, str]) -> None:
    for path, value in values.items():
        key = AWS, region, f"/aws/service/{path}"
        if key not in state.parameters or state.parameters[key].versions[-1].value != value:
            state.put_value(key, value)
