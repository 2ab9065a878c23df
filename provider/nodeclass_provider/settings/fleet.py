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
        raise InvalidValue(f"{name!r} is not a valid name for an environment", "Use letters, digits and -_. only.")
    return name


class EnvironmentEntry(Model):
    """A Pulumi stack or a Terraform workspace. Paths start at the fleet file."""

    pulumi: Text | None = None
    """The folder of a Pulumi project."""
    stack: Text | None = None
    """Its stack. Default: the environment's name."""
    terraform: Text | None = None
    """The folder of a Terraform root module."""
    workspace: Text | None = None
    """Its workspace. Default: `default`."""
    pins_file: Text | None = None
    """The JSON variables file that holds the workspace's pins. Default: `nodeclass.auto.tfvars.json` in the root
    module, if that has only the default workspace."""
    var_files: Annotated[tuple[Text, ...], OneOrMore] = ()
    """The workspace's other variables files."""
    command: Text | None = None
    """The command that runs it. Default: `tofu` or `terraform`, whichever is on `PATH`."""
    context: Text | None = None
    """The kubeconfig context of its cluster. It wins over the stack's `nodeclass:kubeContext`."""
    snapshot: Text | None = None
    """A file that `nodeclass rollout --save` wrote, which is read in place of the cluster."""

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
    """The refusal's code."""
    classes: Annotated[tuple[Text, ...], Field(min_length=1), OneOrMore]
    """The classes, by their names in this wave."""


def _allowance(raw: object) -> object:
    # Left to itself, a union reports a mistake once for each of its members.
    return ClassAllowance.model_validate(raw) if isinstance(raw, dict) else TypeAdapter(_Refusal).validate_python(raw)


class Wave(Model):
    """Environments that take a release together."""

    environments: Annotated[tuple[Text, ...], Field(min_length=1), OneOrMore]
    """The environments' names, in which `*` is a wildcard. An environment is in one wave at most."""
    soak: Duration = timedelta(0)
    """How long each of them must run an image before the next wave takes it."""
    allow: Annotated[tuple[Annotated[_Refusal | ClassAllowance, BeforeValidator(_allowance)], ...], OneOrMore] = ()
    """The codes of refusals that do not stop a promotion into this wave: any but `on-hold`. An entry such as
    `{code: no-ready-node, classes: [gpu]}` is for those classes only."""
    hold: Text | None = None
    """A reason to promote nothing into this wave. `pin`, `rollback` and `block` still work there."""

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
    """The version of this file's format, which is 1."""
    environments: dict[Annotated[str, AfterValidator(_name)], EnvironmentEntry] = Field(default_factory=dict)
    """The stacks and workspaces, by the name that `--env`, `--from`, `--to` and waves use."""
    waves: tuple[Wave, ...] = ()
    """Groups of environments, in the order in which a release reaches them."""
    blocked: tuple[Block, ...] = ()
    """The releases and images that no class may use. `nodeclass block` writes them."""
    package_lists: Annotated[tuple[Text, ...], OneOrMore] = ()
    """Folders that list the packages of your own images, in `IMAGE_NAME-version-info.json`.

    AWS's Packer template leaves such a list on the build host. Another builder can write the same form, with every RPM
    under `packages`: `{"packages": {"runc": "1.3.1-1.amzn2023"}, "binaries": {"kubelet": "v1.33.5"}}`. Give your images
    other names than AWS's.
    """

    def matching(self, pattern: str) -> list[str]:
        """Return the names of the environments that match a wildcard pattern."""
        return [name for name in self.environments if fnmatchcase(name, pattern)]

    def members(self, wave: Wave) -> list[str]:
        """Return the names of a wave's environments, each once."""
        return list(dict.fromkeys(name for pattern in wave.environments for name in self.matching(pattern)))
