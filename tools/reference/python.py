"""The page of the Python package, from the signatures and docstrings of its public names."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

import pulumi_nodeclass
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.validation import descriptions_of
from pulumi_nodeclass import _plugin
from tools.plugin_schema import package_schema
from tools.reference._markdown import blocks, code, contents, table

_PARAMETER = re.compile(r"^:param (\w+): (.*(?:\n +.*)*)\n?", re.MULTILINE)
_ORDER = ("from_config", "NodeClass", "AmiSelection")


def page() -> str:
    names = dict.fromkeys([*_ORDER, *pulumi_nodeclass.__all__])
    resources = package_schema()["resources"]
    sections = [_section(name, resources.get(f"nodeclass:index:{name}", {})) for name in names]
    sections.append(blocks("## The plugin", inspect.getdoc(_plugin) or ""))
    return blocks("# Python", contents(blocks(*sections)), inspect.getdoc(pulumi_nodeclass) or "", *sections)


def _section(name: str, in_plugin: dict[str, Any]) -> str:
    """Return a name's section. An argument with no `:param` is described as the plugin's schema has it."""
    public: Callable[..., Any] = getattr(pulumi_nodeclass, name)
    docstring = inspect.getdoc(public) or ""
    own = dict(_PARAMETER.findall(docstring))
    summary, _, details = _PARAMETER.sub("", docstring).partition("\n\n")
    rows, as_in_a_class = [], []
    for argument, parameter in inspect.signature(public).parameters.items():
        key = to_camel(argument)
        if argument in ("name", "opts") and argument not in own:
            continue
        text = own.get(argument) or in_plugin["inputProperties"][key]["description"]
        if argument not in own and (
            key == "spec" or text.split() == descriptions_of(ClassSettings).get(key, "").split()
        ):
            as_in_a_class.append(argument)
        else:
            if argument not in own:
                text = re.sub(r"`(clusterName|kubernetesVersion)`", lambda match: code(to_snake(match[1])), text)
            required = " Required." if parameter.default is parameter.empty else ""
            rows.append((code(argument), text.partition("\n\n")[0] + required))
    if as_in_a_class:
        rows.insert(0, (code(*as_in_a_class), "As in [a class's settings](settings.md#a-class)."))
    outputs = list(_outputs(public)) if isinstance(public, type) else []
    return blocks(
        f"## {name}",
        code(f"{name}(name, *, ..., opts=None)" if isinstance(public, type) else f"{name}(...)"),
        summary,
        table(["Argument", "Meaning"], rows),
        table(["Output", "Type", "Meaning"], outputs),
        details,
    )


def _outputs(resource: type) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the type and the docstring of each public attribute and property."""
    (declaration,) = ast.parse(inspect.getsource(resource)).body
    assert isinstance(declaration, ast.ClassDef)
    # Outputs that Pulumi must not see as annotations are declared under `if TYPE_CHECKING`.
    body = [each for node in declaration.body for each in (node.body if isinstance(node, ast.If) else [node])]
    for node, following in pairwise([*body, ast.Pass()]):
        match node, following:
            case ast.AnnAssign(ast.Name(name), kind), ast.Expr(ast.Constant(str(text))):
                pass
            case ast.AnnAssign(ast.Name(name), kind), _:
                text = ""
            case ast.FunctionDef(
                name=name, returns=ast.expr() as kind, decorator_list=[ast.Name("property")]
            ) as getter, _:
                text = ast.get_docstring(getter) or ""
            case _:
                continue
        if not name.startswith("_"):
            yield code(name), code(ast.unparse(kind)), text
