"""Stops a run whose settings are each valid, and whose result nobody asked for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from nodeclass_provider.adapters.files.manifests import read_manifest
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.lifecycle.losses import lost_architectures, lost_pins
from nodeclass_provider.lifecycle.manifests import side_of
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.stored.class_record import ClassRecord
from pulumi_nodeclass._run import Run


def plaintext(run: Run, secrets: Secrets) -> Iterator[Finding]:
    if secrets and not run.settings.allow_plaintext_secrets:
        yield Finding(
            "",
            f"its manifest file would hold a secret in plain text ({', '.join(secrets.fields[:3])})",
            "Keep the secret out of the manifest, or deliver the class without a file. If the folder is never "
            "committed, set nodeclass:allowPlaintextSecrets: true.",
            code="plaintext-secret",
        )


def refuse_a_lost_pin(run: Run, record: ClassRecord) -> None:
    pins = run.settings.pins
    if record.name not in pins and (unused := pins.keys() - run.declared):
        state = run.state_for(
            f"whether it is the renamed class of the pin {' or '.join(sorted(unused))}",
            "Or pin this class, or remove the pins that no class has.",
        )
        objects = {name: found.side.object_name for name, found in state.deployed.items()}
        raise_if_any(lost_pins(record, unused, objects, f"nodeclass unpin --stack {run.stack}"))


def refuse_a_lost_architecture(run: Run, record: ClassRecord, selection: Selection) -> None:
    """Once all of an architecture's images are deregistered, only what was deployed shows that it had any."""
    terms = selection.settings.spec.ami_selector_terms
    if (
        selection.pinned
        or selection.settings.architectures
        or len(selection.images.images) > 1
        or not any(term.is_search for term in terms)
    ):
        return
    before = None
    if path := record.delivery.file:
        with suppress(NodeClassError):  # Its delivery says what is wrong with the file.
            before = side_of(read_manifest(locate(path)), place=path).images
    if before is None:
        found = ", ".join(map(architecture_of, selection.images.images))
        state = run.state_for(
            f"whether an architecture other than {found} is deployed",
            f"Or, if the class needs no other, set architectures: [{found}].",
        )
        before = state.deployed[record.name].current if record.name in state.deployed else None
    raise_if_any(lost_architectures(before, selection.images, selection.settings))
