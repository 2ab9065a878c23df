"""Notices a plan that destroys a class at one address and creates it at another, and words the `moved` blocks.

A provider is never told an address. But one process plans all resources of a provider block, so it sees both halves.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

from nodeclass_provider.findings import Finding
from nodeclass_provider.terraform.choice import data_folder

# Each resource of a class: its type in earlier versions of the module, and its address in the class's own module.
_FILE = ("local_sensitive_file", "nodeclass_file.this[0]")
_OTHERS = (
    ("kubernetes_manifest", "kubernetes_manifest.this[0]"),
    ("nodeclass_deployment", "nodeclass_deployment.this"),
)


class Moves:
    """The objects whose classes one plan creates and destroys. Terraform plans the two in either order."""

    def __init__(self) -> None:
        self._has_file: dict[str, bool] = {}
        self._old_names: dict[str, str] = {}

    def created(self, object_name: str, *, has_file: bool) -> Iterator[Finding]:
        """Note a new class, and yield an error if the plan also destroys one of that object."""
        self._has_file[object_name] = has_file
        return self._errors(object_name)

    def destroyed(self, object_name: str, name: str) -> Iterator[Finding]:
        """Note a deployment that goes, and yield an error if the plan also creates a class of that object."""
        self._old_names[object_name] = name
        return self._errors(object_name)

    def _errors(self, object_name: str) -> Iterator[Finding]:
        if object_name not in self._has_file or object_name not in self._old_names:
            return
        name, module = self._old_names[object_name], _module_address()
        blocks = "\n".join(
            _moved(f'{module}.{kind}.class["{name}"]', f'{module}.module.class["{object_name}"].{address}')
            for kind, address in ([_FILE] if self._has_file[object_name] else []) + list(_OTHERS)
        )
        hint = (
            f"If the module was upgraded, add these to the root module:\n\n{blocks}\n\n"
            f"If it was renamed, add one block from its old address to {module}. If the class has gone to another "
            f'module, add one between the two addresses that end in module.class["{object_name}"]. If these are '
            "two clusters' objects, remove the one and add the other in separate applies."
        )
        message = f"this deletes the object {object_name} and its history, and creates it again at another address"
        yield Finding("", message, hint, code="moved-block-missing", place=name)


def _moved(old: str, new: str) -> str:
    # Terraform wraps the lines of a detail, but for those that are indented.
    return f"  moved {{\n    from = {old}\n    to   = {new}\n  }}"


def _module_address() -> str:
    """Return the address of the module that holds the classes, or a placeholder unless `init` found exactly one."""
    try:
        modules = json.loads((data_folder() / "modules/modules.json").read_bytes())["Modules"]
        (key,) = (each["Key"] for each in modules if each["Source"] == "./class")
    except (KeyError, OSError, TypeError, ValueError):
        return "module.NAME"
    return ".".join(f"module.{step}" for step in key.split(".")[:-1])
