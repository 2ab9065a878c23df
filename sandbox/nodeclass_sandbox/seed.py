"""A believable organisation, with dates relative to today. docs/reference/sandbox.md lists what is in it."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cache

from nodeclass_sandbox import releases
from nodeclass_sandbox.accounts import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT, REGION, REGIONS, STRANGER_ACCOUNT
from nodeclass_sandbox.services.key_pairs import made_up_public_key
from nodeclass_sandbox.state import Cluster, Image, State, image_id_for, in_days

_LINUX_AGES = (200, 60, 20, 9, 2)
_WINDOWS_AGES = (70, 40, 10)
_CONSUMERS = (ACCOUNT, PROD_ACCOUNT)
_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}


def seeded() -> State:
    return _template().copy()


@cache
def _template() -> State:
    state = State()
    _public_releases(state)
    for region in REGIONS:
        _workers(state, region)
        _golden_images(state, region)
        for account in _CONSUMERS:
            state.public_keys[account, region, "ops"] = made_up_public_key((account, region, "ops"))
            for name in ("staging", "prod"):
                state.clusters[account, region, name] = Cluster("1.33", in_days(-400))
    return state


def _public_releases(state: State) -> None:
    # Checked-in stack config needs releases whose names do not move with the calendar.
    long_ago = max((datetime.now(UTC).date() - date(2024, 6, 25)).days, 760)
    releases.publish(state, "al2023", "v20240625", age_days=long_ago, recommended=False)
    releases.publish(state, "al2023", "v20260714", age_days=240, recommended=False)
    releases.publish(state, "bottlerocket", "v1.46.0", age_days=240, recommended=False)

    day = date(2026, 7, 14)
    for age in _LINUX_AGES:
        # Names must sort as creation dates do, also while the calendar is still near the fixed release.
        day = max(in_days(-age).date(), day + timedelta(days=1))
        newest = age == _LINUX_AGES[-1]
        for family in ("al2023", "al2"):
            releases.publish(state, family, f"v{day:%Y%m%d}", age_days=age, recommended=newest)
        releases.publish(state, "bottlerocket", age_days=age, recommended=newest)
    for age in _WINDOWS_AGES:
        for family in ("windows2019", "windows2022", "windows2025"):
            releases.publish(state, family, age_days=age, recommended=age == _WINDOWS_AGES[-1])


def _image(name: str, owner: str, region: str, architecture: str, age_days: float) -> Image:
    return Image(image_id_for(region, owner, name), name, owner, region, in_days(-age_days), architecture)


def _workers(state: State, region: str) -> None:
    def worker(architecture: str, build: int, age_days: float) -> Image:
        image = _image(f"worker-{architecture}-{build}", ACCOUNT, region, architecture, age_days)
        return replace(image, tags={ACCOUNT: {"team": "platform", "approved": "true"}})

    state.put_image(replace(worker("x86_64", 1, 120), deprecated=in_days(-30)))
    for architecture in _ARCHITECTURES:
        state.put_image(worker(architecture, 2, 40))
        state.put_image(worker(architecture, 3, 12))
    state.put_image(replace(worker("x86_64", 4, 0.01), state="pending"))
    # The bait for a name search that forgets its owners.
    state.put_image(replace(_image("worker-x86_64-99", STRANGER_ACCOUNT, region, "x86_64", 1), public=True))


def _golden_images(state: State, region: str) -> None:
    for architecture, short in _ARCHITECTURES.items():
        key = BUILDER_ACCOUNT, region, f"/golden/eks/{short}"
        for build, age_days in ((1, 150), (2, 30), (3, 8)):
            name = f"golden-al2023-1.33-{architecture}-{build}"
            image = replace(
                _image(name, BUILDER_ACCOUNT, region, architecture, age_days),
                encrypted=True,
                shared_with=_CONSUMERS,
                deprecated=in_days(-20) if build == 1 else None,
                tags={BUILDER_ACCOUNT: {"team": "images", "approved": "true", "ec2:SharedTag/golden": "true"}},
                copied_from=None if region == REGION else (image_id_for(REGION, BUILDER_ACCOUNT, name), REGION),
            )
            state.put_value(key, state.put_image(image))
        parameter = state.parameters[key].with_labels(2, ("prod",)).with_labels(3, ("staging",))
        state.parameters[key] = replace(parameter, data_type="aws:ec2:image", tier="Advanced", shared_with=_CONSUMERS)
