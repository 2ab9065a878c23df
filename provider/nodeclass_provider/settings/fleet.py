"""`nodeclass.yaml`: the environments of a fleet, the waves that a release goes through, and what is blocked.

This is a stored format. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

import re
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from nodeclass_provider.codes import LIFTABLE_BY_A_WAVE
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.scalars import Duration, InvalidValue, OneOrMore, Text, one_of
from nodeclass_provider.settings.validation import Model

FLEET_FORMAT = 1


def _name(name: str) -> str:
    # It goes into branch names, CI matrices and shell commands.
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name):
        raise InvalidValue(f"{name!r} would not do as an environment's name", "Use letters, digits and -_. only.")
    return name


class EnvironmentEntry(Model):
    """A Pulumi stack or a Terraform workspace. Paths start at the fleet file."""

    pulumi: Text | None = None
    """The folder of a Pulumi project."""
    stack: Text | None = None
    """Its stack. Unset: the environment's name."""
    terraform: Text | None = None
    """The folder of a Terraform root module."""
    workspace: Text | None = None
    """Its workspace. Unset: default."""
    pins_file: Text | None = None
    """The JSON variables file that holds the workspace's pins. Unset: nodeclass.auto.tfvars.json in the root module,
    for a default workspace that has the folder to itself."""
    var_files: Annotated[tuple[Text, ...], OneOrMore] = ()
    """The workspace's other variables files."""
    command: Text | None = None
    """What runs the workspace. Unset: tofu or terraform, whichever is on PATH."""
    context: Text | None = None
    """The kubeconfig context of its cluster."""
    snapshot: Text | None = None
    """A file that `nodeclass rollout --save` writes. It is read in place of the cluster."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.pulumi) == bool(self.terraform):
            found = "both pulumi and terraform" if self.pulumi else "neither pulumi nor terraform"
            raise InvalidValue(f"has {found}", "Name its folder with one of them.", code="conflicting-settings")
        of_terraform = {"workspace": self.workspace, "pinsFile": self.pins_file, "varFiles": self.var_files}
        misplaced = {**of_terraform, "command": self.command} if self.pulumi else {"stack": self.stack}
        if key := next((key for key, value in misplaced.items() if value), None):
            message = f"does not go with {'pulumi' if self.pulumi else 'terraform'}"
            raise InvalidValue(message, "Remove it.", key=key, code="conflicting-settings")
        return self


_Refusal = Annotated[str, one_of(*LIFTABLE_BY_A_WAVE), Field(json_schema_extra={"enum": list(LIFTABLE_BY_A_WAVE)})]


class ClassAllowance(Model):
    """A refusal that is lifted for some classes only."""

    code: _Refusal
    """The refusal."""
    classes: Annotated[tuple[Text, ...], Field(min_length=1), OneOrMore]
    """The classes, by their names in this wave."""


def _allowance(raw: object) -> object:
    # Left to itself, a union reports a mistake once for each of its members.
    return ClassAllowance.model_validate(raw) if isinstance(raw, dict) else TypeAdapter(_Refusal).validate_python(raw)


class Wave(Model):
    """Environments that take a release together."""

    environments: Annotated[tuple[Text, ...], Field(min_length=1), OneOrMore]
    """Their names, with wildcards."""
    soak: Duration = timedelta(0)
    """How long each of them must run images before the next wave takes them."""
    allow: Annotated[tuple[Annotated[_Refusal | ClassAllowance, BeforeValidator(_allowance)], ...], OneOrMore] = ()
    """The refusals that do not hold up a promotion into this wave, for every class or for some."""
    hold: Text | None = None
    """Why this wave takes nothing for now."""

    @model_validator(mode="before")
    @classmethod
    def _hold_has_a_reason(cls, raw: object) -> object:
        # Any other empty key counts as unset, which here would let a release through.
        if isinstance(raw, dict) and raw.get("hold", "") is None:
            raise InvalidValue("is empty", "Give the reason, or remove it.", key="hold", code="missing-setting")
        return raw


class Fleet(Model):
    """The fleet file of pulumi-nodeclass."""

    format: Literal[1]
    """The version of this file's format."""
    environments: dict[Annotated[str, AfterValidator(_name)], EnvironmentEntry] = Field(default_factory=dict)
    """By the name that --env, --from, --to and waves use."""
    waves: tuple[Wave, ...] = ()
    """In the order in which a release reaches them."""
    blocked: tuple[Block, ...] = ()
    """Written by `nodeclass block`."""
    package_lists: Annotated[tuple[Text, ...], OneOrMore] = ()
    """Folders of `<image name>-version-info.json`, for your own images."""

    def matching(self, pattern: str) -> list[str]:
        """Return the names of the environments that match a wildcard pattern."""
        return [name for name in self.environments if fnmatchcase(name, pattern)]

    def members(self, wave: Wave) -> list[str]:
        """Return the names of a wave's environments, each once."""
        return list(dict.fromkeys(name for pattern in wave.environments for name in self.matching(pattern)))
