"""Turns pydantic's errors into problems that name the field, the value and the next step."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from nodeclass_provider.findings import Finding, NodeClassError, suggest
from nodeclass_provider.settings.scalars import CORRECT_IT, QUOTE_IT, InvalidValue, kind_of

M = TypeVar("M", bound=BaseModel)
Location = tuple[str | int, ...]
UNKNOWN = object()
"""Stands for a value that has yet to arrive. No field takes it."""

_EXPECTED = {
    "bool": "true or false",
    "dict": "a map",
    "model": "a map",
    "list": "a list",
    "tuple": "a list",
    "int": "a whole number",
    "string": "text",
    "datetime": "a time",
}


@cache
def _descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field, by its key. pydantic would read them at import, which slows every run."""
    found: dict[str, str] = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (declaration,) = ast.parse(inspect.getsource(base)).body
        for field, text in pairwise(getattr(declaration, "body", ())):
            match field, text:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(said))):
                    found[name] = inspect.cleandoc(said)
    return {key: found[name] for name, key in zip(model.model_fields, keys_of(model), strict=True) if name in found}


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    properties = schema["properties"]
    for key, text in _descriptions(model).items():
        properties[key]["description"] = text


class Model(BaseModel):
    """Frozen, spelt in camelCase outside Python, and strict about unknown keys."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, json_schema_extra=_describe_fields, defer_build=True
    )

    def to_plain(self) -> dict[str, Any]:
        """JSON types only. Pulumi drops nulls from state, so none are written."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Record(Model):
    """A model that Python code builds too, by its snake_case names."""

    model_config = ConfigDict(populate_by_name=True)


def validate(model: type[M], raw: object, *, at: str = "") -> M:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        details = error.errors()
        raise NodeClassError(*(_problem(model, d) for d in details if not _is_echo(d, details))).under(at) from None


def known_problems(model: type[BaseModel], raw: object, *, is_whole: bool = True) -> list[Finding]:
    """What is wrong with `raw` whatever its `UNKNOWN` parts turn out to be.

    Unless it `is_whole`, more keys may come, so that nothing is missing and settings are not judged together.
    """
    try:
        model.model_validate(raw)
    except ValidationError as error:
        details = error.errors()
        return [_problem(model, d) for d in details if not (_is_echo(d, details) or _is_curable(d, is_whole))]
    return []


def _is_curable(detail: ErrorDetails, is_whole: bool) -> bool:
    if detail["type"] == "missing":
        return not is_whole
    if detail["type"] == "value_error" and not is_whole and detail["loc"] in ((), ("spec",)):
        return True
    return any(value is UNKNOWN for _, value in leaves(detail["input"]))


def camel_case(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Under the names that stack config uses."""
    return {to_camel(name): value for name, value in arguments.items()}


def keys_of(model: type[BaseModel]) -> list[str]:
    # Older pydantic generates aliases only once a model has been used.
    return [field.alias or to_camel(name) for name, field in model.model_fields.items()]


@cache
def inner_models(model: type[BaseModel]) -> Mapping[str, type[BaseModel]]:
    """By key, the model of each field that holds one or a list of them."""
    fields = zip(keys_of(model), model.model_fields.values(), strict=True)
    return {key: inner for key, field in fields for inner in _models_in(field.annotation)}


def description_of(model: type[BaseModel], field: str) -> str:
    """What the setting at this path is for, if its model says."""
    *parents, key = re.sub(r"\[[0-9]+\]", "", field).split(".")
    for parent in parents:
        if parent not in inner_models(model):
            return ""
        model = inner_models(model)[parent]
    return _descriptions(model).get(key, "")


def keys_within(model: type[BaseModel]) -> Iterator[str]:
    """Its keys, and those of the models in it."""
    yield from keys_of(model)
    for inner in inner_models(model).values():
        yield from keys_within(inner)


def field_path(location: Sequence[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).removeprefix(".")


def dig(value: object, *keys: str) -> object:
    """None where the path leads nowhere."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def leaves(value: object, location: Location = ()) -> Iterator[tuple[Location, object]]:
    if isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*location, key))
    else:
        yield location, value


def foreign_objects(data: object, location: Location) -> Iterator[Finding]:
    """What a program has put into a manifest that YAML has no word for."""
    for at, value in leaves(data, location):
        if not isinstance(value, str | int | float | None) and value is not UNKNOWN:
            hint = "Use text, numbers, booleans, lists and dicts."
            yield Finding(field_path(at), f"is a Python {type(value).__name__}", hint, code="wrong-type")


def _is_echo(detail: ErrorDetails, others: Sequence[ErrorDetails]) -> bool:
    """pydantic drops a list's bad items and then calls the list too short."""
    depth = len(detail["loc"])
    return detail["type"] == "too_short" and any(o["loc"][:depth] == detail["loc"] and o is not detail for o in others)


def _problem(model: type[BaseModel], detail: ErrorDetails) -> Finding:
    field, kind, value = field_path(detail["loc"]), detail["type"], detail["input"]
    context = detail.get("ctx", {})
    if isinstance(cause := context.get("error"), InvalidValue):
        return replace(cause.finding, field=".".join(filter(None, (field, cause.finding.field))))
    if kind == "extra_forbidden":
        *parents, key = detail["loc"]
        hint = suggest(str(key), keys_of(_model_at(model, parents)))
        return Finding(field, f"unknown key {key!r}", hint, code="unknown-key", facts={"key": key})
    if kind == "missing":
        return Finding(field, "is missing", "Add it.", code="missing-setting")
    if kind == "too_short":
        return Finding(field, "is empty", "Give at least one entry.", code="missing-setting")
    if kind == "too_long":
        limit = context["max_length"]
        message = f"has more than the limit of {limit} entries"
        return Finding(field, message, "Use fewer.", code="too-many-entries", facts={"limit": limit})
    if kind == "string_type" and isinstance(value, int | float):
        return Finding(field, f"expected text, got {value!r}", QUOTE_IT, code="needs-quotes")
    if expected := _EXPECTED.get(kind.split("_")[0]):
        message = f"expected {expected}, got {kind_of(value)}"
        return Finding(field, message, CORRECT_IT, code="wrong-type")
    return Finding(field, f"{kind_of(value)} is not valid", f"{detail['msg']}.", code="invalid-value")


def _model_at(model: type[BaseModel], location: Sequence[str | int]) -> type[BaseModel]:
    for part in location:
        for name, field in model.model_fields.items():
            if part in (name, field.alias):
                model = next(_models_in(field.annotation), model)
                break
    return model


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
