"""Adopts a live class: makes the file, settings and pin that give the same class, and checks that they do."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from nodeclass_provider.cluster.class_images import class_named, resolved
from nodeclass_provider.cluster.link import Resource
from nodeclass_provider.cluster.reading import read_class
from nodeclass_provider.cluster.sync import state_in_cluster
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.choice import architecture_of, slot_name
from nodeclass_provider.images.policy import with_waive_option
from nodeclass_provider.images.references import launchable_images
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext, evaluate_class
from nodeclass_provider.manifest.hashed import METADATA_DEFAULTS
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.accelerators import rules_out_accelerators
from nodeclass_provider.settings.families import STANDARD
from nodeclass_provider.settings.from_file import Files, without_bookkeeping
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.settings.layers import load_class
from nodeclass_provider.settings.scalars import ANNOTATION_PREFIX, ARCHITECTURES
from nodeclass_provider.settings.stacking import stack_layers
from nodeclass_provider.settings.terms import Alias, parse_alias
from nodeclass_provider.settings.validation import dig, leaves
from nodeclass_provider.stored.images import Image, ImageRecord, ImageSet
from nodeclass_provider.stored.pins import Pin
from nodeclass_provider.stored.snapshot import ClusterSnapshot, NodeClaim, SnapshotClass
from nodeclass_provider.text import count, some

FOLDER = "classes"
ALREADY_DRIFTED = "already-drifted"
Latest = Literal["no", "pinned", "floating"]
"""Whether an alias becomes `@latest`, and whether the class then goes without a pin where it can."""

# Of the defaults, only the rules for choosing later images leave the class as it is.
_HARMLESS_DEFAULTS = ("minimumAge", "exclude", "includeDeprecated", "waive")
_BY_HAND = (
    "Declare this class by hand: save what `kubectl get ec2nodeclass NAME -o yaml` prints, name that file in "
    "fromFile, and pin the images that it runs."
)
_COMMENT = re.compile(r"(?:^|\s)#+\s*(.*\S)", re.MULTILINE)


@dataclass(frozen=True)
class ClassFile:
    """The file that a class's `fromFile` names."""

    path: str
    text: str


@dataclass(frozen=True)
class AdoptRequest:
    """All that is needed to adopt one live class."""

    snapshot: ClusterSnapshot
    pools: Sequence[Resource] | None
    """The cluster's NodePools, or None if we may not read them."""
    defaults: Mapping[str, Any]
    definition: ClassDefinition
    """The class's name and cluster. It has no settings yet."""
    catalogue: Catalogue
    context: EvaluationContext
    files_with: Callable[[str, str], Files]
    """Gives the project's files as they would be with this text at this path."""
    waive: Sequence[str] = ()
    allow: Collection[str] = ()
    file: ClassFile | None = None
    """The file to start from. By default, one is made of the live class."""
    handwritten: str | None = None
    """The stack's own manifest of this class, which the rendered one replaces."""
    latest: Latest = "no"


@dataclass(frozen=True)
class Adoption:
    """What is to be written for one adopted class."""

    name: str
    path: str
    text: str
    entry: dict[str, Any]
    """Its settings in stack config."""
    pin: Pin
    nodes: int
    """How many of its nodes were shown to stay."""
    notices: tuple[Finding, ...]
    floats: bool = False
    """Whether its selectors give what runs, and it was asked to go without its pin."""


@dataclass(frozen=True)
class AdoptResult:
    """What `nodeclass adopt` did to one stack."""

    stack: str
    stack_file: str
    context: str
    adoptions: Sequence[Adoption]
    known: Sequence[str]
    """Live classes that the stack has already."""
    next_step: str
    rendered: Sequence[str] = ()
    """The manifests that are written with it."""


def choose(
    names: Sequence[str], live: Collection[str], declared: Mapping[str, str | None], context: str
) -> tuple[list[str], list[str]]:
    """Return the live classes to adopt, and those that the stack has. `declared` gives each class's object name."""
    if not live:
        hint = "Check that this is the cluster that you meant."
        raise NodeClassError.of("", f"{context} has no EC2NodeClass", hint, code="no-live-classes")
    asked = list(dict.fromkeys(names)) or sorted(live)
    raise_if_any(
        Finding(
            "", f"{context} has no EC2NodeClass {name!r}", f"It has: {', '.join(sorted(live))}.", code="class-missing"
        )
        for name in asked
        if name not in live
    )
    new = [name for name in asked if name not in declared.values()]
    hint = "Give that one another key, and keep its object with metadata.name."
    raise_if_any(
        Finding("", f"the stack uses the name {name!r} for something else", hint, code="class-name-taken")
        for name in new
        if name in declared
    )
    return new, [name for name in asked if name not in new]


def class_file(
    stack: str, resource: Resource, handwritten: str | None, shared: ClassFile | None, *, with_images: bool = True
) -> ClassFile:
    """Return the file that a class starts from: the one that other stacks use, unless that would lose a comment.

    Without `with_images`, a file that is made of the live class has no status, as that differs between its clusters.
    """
    name = resource["metadata"]["name"]
    if shared and set(_COMMENT.findall(handwritten or "")) <= set(_COMMENT.findall(shared.text)):
        return shared
    if handwritten:
        return ClassFile(f"{FOLDER}/{stack}/{name}.yaml" if shared else shared_path(name), handwritten)
    content = _file_content(resource)
    if not with_images:
        del content["status"]
    return ClassFile(shared_path(name), render_yaml(content).removeprefix(HEADER))


def shared_path(name: str) -> str:
    """Return the path of the file that the stacks of a project share for this class."""
    return f"{FOLDER}/{name}.yaml"


async def adopt_class(resource: Resource, request: AdoptRequest) -> Adoption:
    """Return what adopts this class, or raise an error unless the next update would leave every node as it is."""
    try:
        return await _adopt_class(resource, request)
    except NodeClassError as error:
        raise NodeClassError(*map(with_waive_option, error.problems)) from None


async def _adopt_class(resource: Resource, request: AdoptRequest) -> Adoption:
    live, scope = read_class(resource), request.context.scope(request.definition, request.catalogue)
    raise_if_any(_not_ready(live, request.snapshot))
    claims = [claim for claim in request.snapshot.claims_of(live.name) if not claim.deleting]
    has_alias = any("alias" in term for term in resource["spec"]["amiSelectorTerms"])
    images = _by_slot(await launchable_images([image.id for image in live.images], scope.catalogue), live, has_alias)
    kubernetes = await scope.kubernetes()
    if has_alias:
        raise_if_any(_other_version(images, kubernetes))

    entry: dict[str, Any] = {}
    plain: dict[str, Image] = {slot: image for slot, image in images.items() if slot in ARCHITECTURES}
    if plain != images and _may_be_accelerated(live, claims, plain, request.pools):
        entry["emit"] = "alias"
    elif plain != images:
        entry["variant"], images = STANDARD, plain
    if has_alias and len(architectures := sorted(set(map(architecture_of, images)))) < len(ARCHITECTURES):
        entry["architectures"] = architectures
    if request.waive:
        entry["waive"] = sorted({*request.waive, *(str(code) for _, code in leaves(request.defaults.get("waive", [])))})

    file = request.file or class_file("", resource, None, None)
    files, wanted = request.files_with(file.path, file.text), _file_content(resource)
    if has_alias and request.latest != "no":
        latest = Alias(parse_alias(wanted["spec"]["amiSelectorTerms"][0]["alias"]).family, None)
        wanted["spec"] = {**wanted["spec"], "amiSelectorTerms": [{"alias": str(latest)}]}
    entry = {"fromFile": file.path} | entry
    entry |= {
        key: value for key, value in _overrides(file, wanted, request.defaults, files).items() if key not in entry
    }
    # From here on, exactly what the next update does.
    loaded = load_class(live.name, entry, request.defaults, files)
    pin = Pin.of(_image_set(images, await scope.catalogue.region(), kubernetes), loaded.settings.selectors)
    definition = replace(request.definition, settings=loaded.settings, is_whole=True)
    context = replace(request.context, pins={definition.record.name: pin.to_plain()})
    plan = await evaluate_class(definition, request.catalogue, context)

    pinned = {image.id for image in images.values()}
    drifted = [c for c in claims if c.drift in ("AMIDrift", "NodeClassDrift") or c.image_id not in (None, *pinned)]
    raise_if_any(_drift_errors(state_in_cluster(request.snapshot, live.name), plan.state))
    notices = (
        *loaded.notices,
        *plan.notices,
        *_already_drifted(drifted, request),
        *_notices_about(resource, file.path),
        *_differences_from_handwritten(resource, request),
    )
    adoption = Adoption(live.name, file.path, file.text, entry, pin, len(claims) - len(drifted), notices)
    return await _floating(adoption, definition, request) if request.latest == "floating" else adoption


async def _floating(adoption: Adoption, definition: ClassDefinition, request: AdoptRequest) -> Adoption:
    """Let the class float if it gets the images that run without its pin, and otherwise say why it keeps that."""
    running = adoption.pin.as_image_set()
    try:
        images = (await evaluate_class(definition, request.catalogue, request.context)).selection.images
        if images.ids == running.ids:
            return replace(adoption, floats=True)
        why = f"it runs {running.label}, and floating gives {images.label}"
    except NodeClassError as error:
        why = error.problems[0].headline
    unpin = f"{request.context.unpin_command} {adoption.name}"
    notice = Finding.warning(
        "", f"stays pinned: {why}. `{unpin}` lets it float, which may replace its nodes.", code="would-drift"
    )
    return replace(adoption, notices=(*adoption.notices, notice))


def _differences_from_handwritten(resource: Resource, request: AdoptRequest) -> Iterator[Finding]:
    """Warn if the stack's own manifest is not what the cluster has, as what it says there is about to be replaced."""
    if not request.handwritten:
        return
    file = ClassFile(shared_path(resource["metadata"]["name"]), request.handwritten)
    differences = _overrides(file, _file_content(resource), {}, request.files_with(file.path, file.text))
    if fields := sorted(differences.get("spec", {})):
        message = f"its manifest differs from the live class in {', '.join(fields)}. The live values are taken."
        yield Finding.warning("", message, code="file-diverged", facts={"fields": fields})


def refuse_secrets(resource: Resource, secrets: Secrets) -> None:
    """Raise an error if the live class holds a secret of the stack, as its file is there to be committed."""
    if field := secrets.field_with_secret(resource["spec"], ("spec",)):
        raise NodeClassError.of(
            field,
            f"holds a secret of the stack's config, which {FOLDER}/ would have in plain text",
            f"{_BY_HAND} Take this value out of the file, and set it with `pulumi config set --secret --path`. "
            f"If {FOLDER}/ is never committed, set nodeclass:allowPlaintextSecrets: true instead.",
            code="plaintext-secret",
        )


def _not_ready(live: SnapshotClass, snapshot: ClusterSnapshot) -> Iterator[Finding]:
    """Yield why the live class's images cannot be pinned now, if they cannot."""
    if live.deleting:
        yield Finding("", "is being deleted", "Name the classes that stay.", code="class-not-ready")
    elif not live.observed or live != snapshot.live_class(live.name):
        message = "Karpenter has not observed its latest change, so its images are unknown"
        yield Finding("", message, "Try again in a minute, or read Karpenter's log.", code="class-unobserved")
    elif not live.images:
        hint = f"Read `kubectl describe ec2nodeclass {live.name}`."
        yield Finding(
            "", "Karpenter has resolved no image for it, so there is nothing to pin", hint, code="class-not-ready"
        )


def _by_slot(images: Sequence[Image], live: SnapshotClass, has_alias: bool) -> dict[str, Image]:
    """Return the live class's images by the slot that each has in a pin."""
    if not has_alias and (split := [slot for slot in live.ids if slot not in ARCHITECTURES]):
        message = f"Karpenter has a separate image for {some(split)}, and with ids all nodes of an architecture get one"
        raise NodeClassError.of("", message, "Give those nodes a class of their own first.", code="accelerated-nodes")
    slots: dict[str, Image] = {}
    for image in images:
        variant = (has_alias and read_name(image.name).variant) or STANDARD
        slots.setdefault(slot_name(image.architecture, variant), image)
    return slots


def _other_version(images: Mapping[str, Image], kubernetes: str | None) -> Iterator[Finding]:
    """Yield an error if the images are for another Kubernetes version than the stack's."""
    actual = only({read_name(image.name).kubernetes for image in images.values()})
    if actual and actual != kubernetes:
        yield Finding(
            "kubernetesVersion",
            f"is {kubernetes or 'not set'}, but the live class has images for {actual}",
            f'Check that this is the stack\'s cluster, and set nodeclass:kubernetesVersion: "{actual}".',
            code="other-kubernetes-version",
            facts={"live": actual, "stack": kubernetes},
        )


def _may_be_accelerated(
    live: SnapshotClass, claims: Sequence[NodeClaim], plain: Mapping[str, Image], pools: Sequence[Resource] | None
) -> bool:
    """Return whether the class has, or may get, GPU or Neuron nodes.

    A pool that has no GPU node today may launch one tomorrow, so only its requirements rule that out.
    """
    own = [pool for pool in pools or () if class_named(pool["spec"]["template"]["spec"]["nodeClassRef"]) == live.name]
    accelerated = live.image_ids - {image.id for image in plain.values()}
    in_use = any(claim.image_id in accelerated for claim in claims)
    return in_use or not (own and all(map(rules_out_accelerators, own)))


def _file_content(resource: Resource) -> dict[str, Any]:
    """Return the object to save. It keeps `status.amis`, so that a review can compare images without the cluster."""
    kept = {part: without_bookkeeping(resource["metadata"].get(part)) for part in ("labels", "annotations")}
    return {
        "apiVersion": resource["apiVersion"],
        "kind": resource["kind"],
        "metadata": {"name": resource["metadata"]["name"], **{part: held for part, held in kept.items() if held}},
        "spec": resource["spec"],
        "status": {"amis": resolved(resource)},
    }


def _overrides(file: ClassFile, wanted: Mapping[str, Any], defaults: Mapping[str, Any], files: Files) -> dict[str, Any]:
    """Return the settings that make the wanted object of this file, over the stack's defaults."""
    lower = stack_layers(wanted["metadata"]["name"], {"fromFile": file.path}, defaults, files).merged
    lower = {key: value for key, value in lower.items() if key not in (*_HARMLESS_DEFAULTS, "fromFile")}
    spec = dict(wanted["spec"])
    # The API server fills these in, so a manifest that leaves them out is no different.
    written = lower["spec"].get("metadataOptions") or {}
    if isinstance(written, dict) and METADATA_DEFAULTS | written == spec.get("metadataOptions"):
        lower["spec"] = {**lower["spec"], "metadataOptions": spec["metadataOptions"]}
    # `fromFile` takes no name from its file.
    metadata = {part: dig(wanted, "metadata", part) or {} for part in ("labels", "annotations")}
    return _difference(lower, {"spec": spec, "metadata": metadata})


def _difference(lower: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Return the layer that turns `lower` into `wanted`, with a null for each key that only `lower` has.

    Each null is as high up as it can be, since Karpenter tells an emptied map from a missing one.
    """
    layer: dict[str, Any] = {key: None for key in lower if key not in wanted}
    for key, value in wanted.items():
        if isinstance(value, Mapping) and isinstance(lower.get(key), Mapping):
            if below := _difference(lower[key], value):
                layer[key] = below
        elif lower.get(key) != value:
            layer[key] = value
    return layer


def _image_set(images: Mapping[str, Image], region: str, kubernetes: str | None) -> ImageSet:
    return ImageSet(
        images={slot: ImageRecord.of(image) for slot, image in images.items()},
        release=only({read_name(image.name).release for image in images.values()}),
        region=region,
        kubernetes_version=kubernetes,
    )


def _drift_errors(live: ClassState | None, planned: ClassState) -> Iterator[Finding]:
    """Yield an error for each node setting that differs or is in doubt. The pin was made from the live images."""
    assert live, "`_not_ready` has found it"
    for finding in compare(replace(live, images=None), planned, same_images=True).findings:
        message = f"its manifest would differ from the live class, and replace nodes: {finding.message}"
        hint = f"{_BY_HAND} `nodeclass review` then names each field that differs."
        yield Finding("", message, hint, code="would-drift", facts={"field": finding.field})


def _already_drifted(claims: Sequence[NodeClaim], request: AdoptRequest) -> list[Finding]:
    """Raise an error if Karpenter is replacing these nodes already, or return a warning if that is allowed."""
    if not (names := [claim.name for claim in claims]):
        return []
    message = f"Karpenter will replace {count(len(names), 'node')} that the live class no longer fits: {some(names)}"
    if ALREADY_DRIFTED in request.allow:
        return [Finding.warning("", message, code=ALREADY_DRIFTED, facts={"nodeClaims": names})]
    wait = shlex.join(["nodeclass", "rollout", "--context", request.snapshot.context, "--wait"])
    hint = (
        f"Let that roll-out finish (`{wait}`), or set the live class back to what they run."
        f" --allow {ALREADY_DRIFTED} pins the images that they are moving to."
    )
    raise NodeClassError.of("", message, hint, code=ALREADY_DRIFTED, facts={"nodeClaims": names})


def _notices_about(resource: Resource, path: str) -> Iterator[Finding]:
    if resource["spec"].get("userData"):
        message = f"{path} holds its user data in plain text. Look for secrets before you commit it."
        yield Finding.note("", message, code="user-data-copied", facts={"path": path})
    if f"{ANNOTATION_PREFIX}selectors" in resource["metadata"].get("annotations", {}):
        message = "pulumi-nodeclass wrote the live class. If another stack still delivers it, the two will clash."
        yield Finding.warning("", message, code="adopted-from-stack")
