"""Generates the reference of the Terraform provider and its module, from the schema and the module's files."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.terraform.workspace import TerraformWorkspace
from nodeclass_provider.terraform.install import install
from nodeclass_provider.terraform.plugin import NodeClassProvider
from nodeclass_provider.terraform.schema import PROVIDER
from nodeclass_provider.terraform.wire import Nested
from tools.reference._markdown import blocks, code, fenced, table

_MODULE = Path(__file__).parents[2] / "examples/terraform-module"
_HEADINGS = ("Attribute", "Type", "Use", "Meaning")


def page() -> str:
    provider = NodeClassProvider()
    kinds = {"data": provider.get_data_sources(), "resource": provider.get_resources()}
    return blocks(
        "# Terraform provider and module",
        "[The guide](../terraform.md) shows the common case. `tofu` and `terraform` take the same commands.",
        "## Install",
        fenced("sh", "terraform-provider-nodeclass install"),
        inspect.cleandoc(install.help or "").replace("\f\n", ""),
        "## The module",
        _module(),
        "## The commands",
        inspect.getdoc(TerraformWorkspace) or "",
        '## `provider "nodeclass"`',
        _schema(PROVIDER),
        *(
            blocks(f'## `{kind} "{provider.get_model_prefix()}{each.get_name()}"`', _schema(each.get_schema()))
            for kind, types in kinds.items()
            for each in types
        ),
    )


def _module() -> str:
    """Return the comment that opens the module, with its variables and outputs ahead of the first heading."""
    comment = (_MODULE / "main.tf").read_text().partition("\n\n")[0]
    start, heading, rest = re.sub(r"(?m)^# ?", "", comment).partition("### ")
    variables = [
        (code(name), code(body["type"]), code(body["default"]) if "default" in body else "required", _meaning(body))
        for name, body in _hcl_blocks("variables.tf")
    ]
    outputs = [(code(name), _meaning(body)) for name, body in _hcl_blocks("outputs.tf")]
    return blocks(
        start,
        table(("Variable", "Type", "Default", "Meaning"), variables),
        table(("Output", "Meaning"), outputs),
        heading + rest,
    )


def _hcl_blocks(filename: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the name and the one-line arguments of each block in a formatted file of the module."""
    for name, body in re.findall(r'(?ms)^\w+ "(\w+)" \{$(.*?)^\}', (_MODULE / filename).read_text()):
        yield name, dict(re.findall(r"(?m)^  (\w+) += (.*)", body))


def _meaning(body: dict[str, str]) -> str:
    return str(json.loads(body["description"]))


def _schema(schema: Any) -> str:
    rows = list(_rows(schema.attributes))
    for nested in schema.block_types:
        rows.append((code(nested.type_name), "block", "optional", nested.block.description))
        rows += _rows(nested.block.attributes, f"{nested.type_name}.")
    return blocks(schema.description, table(_HEADINGS, rows))


def _rows(attributes: Any, prefix: str = "") -> Iterator[tuple[str, str, str, str]]:
    for each in attributes:
        uses = {
            "required": each.required,
            "optional": each.optional,
            "result": each.computed,
            "sensitive": each.sensitive,
        }
        use = ", ".join(word for word, holds in uses.items() if holds)
        kind = "object" if isinstance(each, Nested) else _type(json.loads(each.type.tf_type()))
        yield code(prefix + each.name), code(kind), use, each.description
        # A result's parts are listed once, where the deployment takes them.
        if isinstance(each, Nested) and each.required:
            yield from _rows(each.parts, f"{each.name}.")


def _type(on_the_wire: str | list[str]) -> str:
    if isinstance(on_the_wire, list):
        return f"{on_the_wire[0]}({on_the_wire[1]})"
    return "any" if on_the_wire == "dynamic" else on_the_wire
