import pytest

from nodeclass_provider.stored.pins import Pin, selectors_digest
from tests.support.catalogue import NOW, MemoryCatalogue, refusal, said, selected, settings_for

A, B = "v20261101", "v20261120"
LATEST = "al2023@latest"
REPAIR = "run `nodeclass pin --stack prod general`"


class Pinned:
    """A class pinned to release A, after which B came out."""

    def __init__(self, *terms, **settings):
        self.catalogue = MemoryCatalogue()
        self.a = self.catalogue.publish("al2023", A, 20)
        self.settings = settings_for(*terms or [LATEST], **settings)
        self.pin = Pin.of(selected(self.catalogue, self.settings).images, self.settings.selectors).to_plain()
        self.b = self.catalogue.publish("al2023", B, 1)
        self.catalogue.asked.clear()

    def set(self, slot, image):
        self.pin["images"][slot] = {"id": image.id, "name": image.name}

    def selected(self, settings=None):
        return selected(self.catalogue, settings or self.settings, pin=self.pin)

    def refusal(self, settings=None, **scope):
        return refusal(
            self.catalogue, settings or self.settings, pin=self.pin, repair=REPAIR, release_option="--release", **scope
        )


@pytest.mark.parametrize(
    ("term", "settings"),
    [(LATEST, {}), (LATEST, {"emit": "alias"}), (LATEST, {"variant": "nvidia"}), ({"name": "*-standard-*"}, {})],
)
def test_a_pin_outlasts_a_newer_release_with_no_parameter_read_and_no_search(term, settings):
    pinned = Pinned(term, **settings)
    selection = pinned.selected()
    assert (selection.images.release, selection.pinned, selection.can_move) == (A, True, False)
    assert pinned.catalogue.asked == ["images"]
    assert not said(selection, "warning")


@pytest.mark.parametrize("settings", [{"minimumAge": "90d"}, {"exclude": [B]}, {"variant": "standard"}])
def test_settings_that_do_not_touch_its_images_leave_a_pin_alone(settings):
    assert Pinned().selected(settings_for(LATEST, **settings)).images.release == A


def test_a_pin_may_hold_only_the_digest_of_its_selectors():
    pinned = Pinned()
    pinned.pin["madeFor"]["selectors"] = selectors_digest(pinned.settings.selectors)
    assert pinned.selected().images.release == A
    assert "was made for the selectors" in pinned.refusal(settings_for(f"al2023@{B}"))


@pytest.mark.parametrize("rule", [None, True, False])
def test_a_pinned_image_that_becomes_deprecated_keeps_working_with_a_warning(rule):
    pinned = Pinned(includeDeprecated=rule)
    pinned.catalogue.change(pinned.a["standard", "amd64"], deprecates=NOW)
    assert "was deprecated" in said(pinned.selected(), "warning")


@pytest.mark.parametrize(
    "settings",
    [
        settings_for(f"al2023@{B}"),
        settings_for(LATEST, variant="nvidia"),
        settings_for(LATEST, architectures="amd64"),
        settings_for(LATEST, emit="alias"),
    ],
    ids=lambda settings: settings.selectors,
)
def test_changed_selectors_stop_the_run_and_name_the_command(settings):
    text = Pinned().refusal(settings)
    assert f"which are now `{settings.selectors}`" in text
    assert f"{REPAIR}. Add --release {A}" in text


def test_staying_on_the_release_is_not_offered_for_another_family():
    assert "--release" not in Pinned().refusal(settings_for("bottlerocket@latest"))


def test_a_changed_region_and_kubernetes_version_are_both_named():
    pinned = Pinned()
    pinned.catalogue.region_name = "eu-west-1"
    text = pinned.refusal(kubernetes="1.34")
    assert "us-west-2, but the region is now eu-west-1" in text
    assert "Kubernetes 1.33, which is now 1.34" in text


@pytest.mark.parametrize("by", ["release", "id"])
def test_a_pinned_image_that_is_excluded_is_an_error(by):
    pinned = Pinned()
    bad = pinned.a["standard", "arm64"]
    text = pinned.refusal(settings_for(LATEST, exclude=[A if by == "release" else bad.id]))
    assert f"the pinned image {bad} is excluded" in text
    assert REPAIR in text


def test_a_pin_is_checked_against_ec2_on_every_run():
    pinned = Pinned()
    pinned.catalogue.change(pinned.a["standard", "amd64"], state="disabled")
    del pinned.catalogue.held[pinned.a["standard", "arm64"].id]
    text = pinned.refusal()
    assert "is disabled" in text
    assert "is not visible" in text
    assert REPAIR in text


DAMAGE = {
    "another image's id": (lambda p: p.pin["images"]["amd64"].update(id=p.b["standard", "amd64"].id), "is named"),
    "another owner": (lambda p: p.pin["images"]["amd64"].update(owner="000000000001"), "belongs to 000000000001"),
    "another release": (lambda p: p.pin.update(release=B), f"says release {B}"),
    "no release": (lambda p: p.pin.pop("release"), "says release none"),
    "two releases": (lambda p: p.set("arm64", p.b["standard", "arm64"]), "no one release"),
    "a lost architecture": (lambda p: p.pin["images"].pop("arm64"), "has no image for arm64"),
    "a wrong architecture": (lambda p: p.set("arm64", p.a["standard", "amd64"]), "does not belong"),
    "a second image for amd64": (lambda p: p.set("amd64-nvidia", p.a["nvidia", "amd64"]), "does not belong"),
    "a GPU image for CPU nodes": (lambda p: p.set("amd64", p.a["nvidia", "amd64"]), "nvidia, not standard"),
    "a cut id": (lambda p: p.pin["images"]["amd64"].update(id="ami-"), "is not an AMI id"),
    "no images": (lambda p: p.pin.update(images={}), "is empty"),
    "no madeFor": (lambda p: p.pin.pop("madeFor"), "is missing"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_pin_says_what_is_wrong_and_how_to_mend_it(damage):
    pinned = Pinned()
    edit, phrase = DAMAGE[damage]
    edit(pinned)
    text = pinned.refusal()
    assert phrase in text
    assert f"Restore it from git, or {REPAIR}" in text


@pytest.mark.parametrize(
    ("term", "settings", "slot", "build", "phrase"),
    [
        (LATEST, {"architectures": "amd64"}, "arm64", ("standard", "arm64"), "does not belong"),
        (LATEST, {"emit": "alias"}, "amd64", ("nvidia", "amd64"), "does not belong"),
        ({"name": "*-standard-*"}, {}, "amd64", ("nvidia", "amd64"), "mixes the variants nvidia and standard"),
    ],
)
def test_a_pin_cannot_bring_in_what_its_class_rules_out(term, settings, slot, build, phrase):
    pinned = Pinned(term, **settings)
    pinned.set(slot, pinned.a[build])
    assert phrase in pinned.refusal()


def test_images_for_an_earlier_kubernetes_can_be_pinned_as_ids_but_not_as_an_alias():
    ids, alias = Pinned(), Pinned(emit="alias")
    for pinned in (ids, alias):
        pinned.pin["madeFor"]["kubernetesVersion"] = "1.34"
    assert selected(ids.catalogue, ids.settings, "1.34", pin=ids.pin).images.release == A
    assert "Karpenter takes those for 1.34" in alias.refusal(kubernetes="1.34")


def test_a_pin_of_a_newer_format_asks_for_an_upgrade():
    pinned = Pinned()
    pinned.pin["format"] = 2
    assert "Upgrade pulumi-nodeclass" in pinned.refusal()


def test_a_required_pin_that_is_missing_stops_before_any_look_up():
    catalogue = MemoryCatalogue()
    assert REPAIR in refusal(catalogue, settings_for(LATEST), require_pin=True, repair=REPAIR)
    assert catalogue.asked == []
