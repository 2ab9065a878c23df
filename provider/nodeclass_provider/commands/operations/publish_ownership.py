"""Whose a parameter is, going by its owner tag."""

from __future__ import annotations

from dataclasses import dataclass

from nodeclass_provider.adapters.aws.parameter_store import Stored
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.owners import same_stack, stack_of
from nodeclass_provider.stored.publication import Publication


@dataclass(frozen=True)
class Writer:
    """One resource in a stack's state."""

    mark: str
    """What it writes in the owner tag."""
    published: str | None = None
    """The image that state says it has put under this parameter."""

    def may_write(self, stored: Stored) -> bool:
        if stored.mark and stack_of(stored.mark) == stack_of(self.mark):
            return True
        # A mark without an organisation could be that of a namesake stack in another.
        if stored.mark and not same_stack(stored.mark, self.mark):
            return False
        # Our parameter with its tag removed still has our version. One that somebody made anew does not.
        return self.published in stored.values

    def may_delete(self, stored: Stored) -> bool:
        """Not once a renamed or replacing resource has put its own mark there."""
        return stored.mark == self.mark if stored.mark else self.may_write(stored)


def refuse_conflicts(stored: Stored | None, wanted: Publication, writer: Writer) -> None:
    """The messages leave the name out, as it may be a secret and Pulumi says which resource they are about."""
    if stored is None:
        return
    if stored.type != "String":
        message = f"the parameter exists as a {stored.type}, which cannot hold an image"
        raise NodeClassError.of(
            "parameterName", message, "Choose another name.", code="parameter-type", facts={"type": stored.type}
        )
    if not (wanted.overwrite or writer.may_write(stored)):
        whose = f"the stack {stack_of(stored.mark)} publishes it" if stored.mark else "this stack did not create it"
        hint = "Choose another name, or take it over with overwrite=True."
        raise NodeClassError.of(
            "parameterName",
            f"the parameter exists, and {whose}",
            hint,
            code="parameter-foreign",
            facts={"stack": stored.mark and stack_of(stored.mark)},
        )
    if (stored.tier, wanted.tier) == ("Advanced", "Standard"):
        message = "the parameter is in the advanced tier, and SSM cannot move it back"
        raise NodeClassError.of(
            "tier", message, "Leave tier out, or publish under another name.", code="parameter-tier"
        )
