"""Writes botocore's models of EC2 and SSM, cut down to the operations that we call and without their documentation."""

import json
from typing import Any

from botocore.loaders import Loader

from nodeclass_provider.adapters.aws.models import FOLDER

OPERATIONS = {
    "ec2": ("DescribeImages", "DescribeKeyPairs"),
    "ssm": (
        "AddTagsToResource",
        "DeleteParameter",
        "GetParameter",
        "GetParameterHistory",
        "GetParameters",
        "LabelParameterVersion",
        "ListTagsForResource",
        "PutParameter",
        "RemoveTagsFromResource",
    ),
}


def trimmed_model(service: str) -> dict[str, Any]:
    """Return the installed botocore's model of a service, with only our operations and the shapes that they use."""
    loader = Loader(extra_search_paths=[Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    whole = _without_documentation(loader.load_service_model(service, "service-2"))
    operations = {name: whole["operations"][name] for name in OPERATIONS[service]}
    shapes: dict[str, Any] = {}
    wanted = _shapes_named_in(operations)
    while wanted:
        if (name := wanted.pop()) not in shapes:
            shapes[name] = whole["shapes"][name]
            wanted += _shapes_named_in(shapes[name])
    return {**whole, "operations": operations, "shapes": dict(sorted(shapes.items()))}


def _without_documentation(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_documentation(item) for key, item in value.items() if key != "documentation"}


def _shapes_named_in(value: object) -> list[str]:
    if isinstance(value, list):
        return [name for item in value for name in _shapes_named_in(item)]
    if not isinstance(value, dict):
        return []
    own = [value["shape"]] if isinstance(value.get("shape"), str) else []
    return own + _shapes_named_in(list(value.values()))


def _as_text(model: dict[str, Any]) -> str:
    """Return a model as JSON with a line for each operation and shape, so that a diff shows which have changed."""
    sections = []
    for key, value in model.items():
        if key in ("operations", "shapes"):
            lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(item)}" for name, item in value.items())
            sections.append(f'"{key}": {{\n{lines}\n}}')
        else:
            sections.append(f'"{key}": {json.dumps(value)}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


def write_models() -> None:
    for service in OPERATIONS:
        model = trimmed_model(service)
        file = FOLDER / service / model["metadata"]["apiVersion"] / "service-2.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_as_text(model))


if __name__ == "__main__":
    write_models()
