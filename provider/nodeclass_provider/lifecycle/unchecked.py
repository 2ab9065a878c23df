"""Plans a pin to recorded images without asking AWS, for `--allow images-unchecked`."""

from __future__ import annotations

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.bans import ban_on_any, bans_of
from nodeclass_provider.images.by_pin import required_slots
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.pin import PinChange, old_pin_of
from nodeclass_provider.lifecycle.recorded_catalogue import IMAGES_UNCHECKED
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.pins import Pin, check_pin_format, selectors_digest

_OTHERS = "Go back to other images: `nodeclass rollback` takes --to."


async def plan_unchecked(
    target: EnvironmentData, name: str, earlier: ImageSet, settings: SelectionSettings, scope: Scope
) -> PinChange:
    """Return the change that pins a class to these images, after the checks that their records allow."""
    check_pin_format(target.pins.get(name))
    if ban := ban_on_any(earlier, bans_of(settings)):
        raise NodeClassError.of("", f"{earlier.label} {ban.finding.message}", _OTHERS, code=ban.finding.code)
    wanted = settings.architectures
    records = {
        slot: image
        for slot, image in earlier.images.items()
        if (not wanted or architecture_of(slot) in wanted) and (settings.emit == "alias" or "-" not in slot)
    }
    if missing := sorted(required_slots(settings) - records.keys()):
        message = f"this class needs an {missing[0]} image, and {earlier.label} has none"
        raise NodeClassError.of("architectures", message, _OTHERS, code="no-counterpart")
    deployed = target.deployed[name].current if name in target.deployed else None
    variant = settings.variant or (deployed.variant if deployed else None)
    if settings.emit == "ids" and variant and earlier.variant and earlier.variant != variant:
        message, hint = f"is {variant}, and {earlier.label} was {earlier.variant}", "Set the variant of those images."
        raise NodeClassError.of("variant", message, hint, code="no-counterpart")

    images = ImageSet(
        images=records,
        release=earlier.release,
        ami_family=settings.spec.family or earlier.ami_family,
        variant=earlier.variant,
        kubernetes_version=await scope.kubernetes(),
        region=await scope.catalogue.region(),
        account=earlier.account,
    )
    record = target.declared.classes[name].record
    pin = Pin.of(images, selectors_digest(settings.selectors) if record.secret_selectors else settings.selectors)
    planned = ClassState(images, None, record.object_name, settings.emit == "alias", record.delivery, pinned=True)
    message = f"AWS was not asked whether {images.label} can still launch. Check that new nodes join."
    notices = target.about(name, [Finding.warning("", message, code=IMAGES_UNCHECKED)])
    return PinChange(name, *old_pin_of(name, target.pins), deployed, pin, planned, settings, notices)
