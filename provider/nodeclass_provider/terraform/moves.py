"""Notices a plan that destroys a class at one address and creates it at another, and words the `moved` blocks.

A provider is never told an address. But one process plans all resources of a provider block, so it sees both halves.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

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
        name, (former, module) = self._old_names[object_name], _module_addresses()
        blocks = "\n".join(
            _moved(f'{module}.{kind}.class["{name}"]', f'{module}.module.class["{object_name}"].{address}')
            for kind, address in ([_FILE] if self._has_file[object_name] else []) + list(_OTHERS)
        )
        old_program = ""
        if self._has_file[object_name]:
            old_program = (
                "The first needs Terraform 1.8 or OpenTofu 1.10. With an older one, leave it out, and run "
                f"`state rm {module}.{_FILE[0]}.class`.\n\n"
            )
        hint = (
            f"If the module was upgraded, add these to the root module:\n\n{blocks}\n\n{old_program}"
            f"If it was renamed, add only this:\n\n{_moved(former, module)}\n\n"
            "If the class has gone to another module, add a block between the two addresses that end in "
            f'module.class["{object_name}"]. If these are two clusters\' objects, remove the one and add the other '
            "in separate applies. If the module has for_each, add its key to each address."
        )
        message = f"this deletes the object {object_name} and its history, and creates it again at another address"
        yield Finding("", message, hint, code="moved-block-missing", place=name)


def _moved(old: str, new: str) -> str:
    # Terraform wraps the lines of a detail, but for those that are indented.
    return f"  moved {{\n    from = {old}\n    to   = {new}\n  }}"


def _module_addresses() -> tuple[str, str]:
    """Return the former and the present address of the module that holds the classes, or placeholders.

    `init` lists every module that it has ever installed here, so one that the root no longer calls is the former.
    """
    try:
        modules = json.loads((data_folder() / "modules/modules.json").read_bytes())["Modules"]
        paths = [each["Key"].split(".")[:-1] for each in modules if each["Source"] == "./class"]
        root = "".join(path.read_text() for suffix in ("tf", "tofu") for path in Path().glob(f"*.{suffix}"))
    except (KeyError, OSError, TypeError, ValueError):
        paths, root = [], ""
    called = re.findall(r'(?m)^\s*module\s+"([^"]+)"', root)
    present = [path for path in paths if path and path[0] in called]
    former = [path for path in paths if path and path not in present]
    return _address(former, "OLD_NAME"), _address(present, "NAME")


def _address(paths: Sequence[Sequence[str]], placeholder: str) -> str:
    return ".".join(f"module.{step}" for step in (paths[0] if len(paths) == 1 else [placeholder]))
