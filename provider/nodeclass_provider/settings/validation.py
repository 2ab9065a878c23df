"""The base models of all settings, and validation whose errors name the field, the value and the next step."""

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
# Keys of a class whose nearest setting would choose other images, or leave the object another name.
_NOT_TYPING_SLIPS = {
    "name": "The object's name is metadata.name, and an image's name goes into spec.amiSelectorTerms.",
    "maximumAge": "There is no such rule: the newest image is taken. Remove it.",
    **dict.fromkeys(("image", "images", "include", "includes"), "Select images with spec.amiSelectorTerms."),
}


@cache
def descriptions_of(model: type[BaseModel]) -> dict[str, str]:
    """Return the docstring under each field, by its key. pydantic would read them at import, which slows every run."""
    found: dict[str, str] = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (declaration,) = ast.parse(inspect.getsource(base)).body
        for field, text in pairwise(getattr(declaration, "body", ())):
            match field, text:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                    found[name] = inspect.cleandoc(docstring)
    return {key: found[name] for name, key in zip(model.model_fields, keys_of(model), strict=True) if name in found}


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    properties = schema["properties"]
    for key, text in descriptions_of(model).items():
        properties[key]["description"] = text


class Model(BaseModel):
    """Frozen, spelt in camelCase outside Python, and strict about unknown keys."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, json_schema_extra=_describe_fields, defer_build=True
    )

    def to_plain(self) -> dict[str, Any]:
        """Return the model as JSON types. Pulumi drops nulls from state, so none are written."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Record(Model):
    """A model that Python code builds too, by its snake_case names."""

    model_config = ConfigDict(populate_by_name=True)


def validate(model: type[M], raw: object, *, at: str = "") -> M:
    """Return `raw` as a model, or raise `NodeClassError` with every error, each under the field `at`."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        details = error.errors()
        raise NodeClassError(*(_to_finding(model, d) for d in details if not _is_follow_on_error(d, details))).under(
            at
        ) from None


def known_problems(model: type[BaseModel], raw: object, *, is_whole: bool = True) -> list[Finding]:
    """Return the errors that `raw` has whatever its `UNKNOWN` parts turn out to be.

    Without `is_whole`, more keys may come, so no key counts as missing and settings are not checked together.
    """
    try:
        model.model_validate(raw)
    except ValidationError as error:
        details = error.errors()
        return [
            _to_finding(model, d)
            for d in details
            if not (_is_follow_on_error(d, details) or _may_be_fixed_later(d, is_whole))
        ]
    return []


def _may_be_fixed_later(detail: ErrorDetails, is_whole: bool) -> bool:
    """Return whether a value or a key that has yet to arrive could remove this error."""
    if detail["type"] == "missing":
        return not is_whole
    if detail["type"] == "value_error" and not is_whole and detail["loc"] in ((), ("spec",)):
        return True
    return any(value is UNKNOWN for _, value in leaves(detail["input"]))


def camel_case(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments under the camelCase names that stack config uses."""
    return {to_camel(name): value for name, value in arguments.items()}


def keys_of(model: type[BaseModel]) -> list[str]:
    """Return a model's keys as users spell them."""
    # Older pydantic generates aliases only once a model has been used.
    return [field.alias or to_camel(name) for name, field in model.model_fields.items()]


@cache
def inner_models(model: type[BaseModel]) -> Mapping[str, type[BaseModel]]:
    """Return, by key, the model of each field that holds a model or a list of them."""
    fields = zip(keys_of(model), model.model_fields.values(), strict=True)
    return {key: inner for key, field in fields for inner in _models_in(field.annotation)}


def description_of(model: type[BaseModel], field: str) -> str:
    """Return the docstring of the setting at this path, or an empty string if it has none."""
    *parents, key = re.sub(r"\[[0-9]+\]", "", field).split(".")
    for parent in parents:
        if parent not in inner_models(model):
            return ""
        model = inner_models(model)[parent]
    return descriptions_of(model).get(key, "")


def keys_within(model: type[BaseModel]) -> Iterator[str]:
    """Yield a model's keys, and those of the models nested in it."""
    yield from keys_of(model)
    for inner in inner_models(model).values():
        yield from keys_within(inner)


def field_path(location: Sequence[str | int]) -> str:
    """Format a location as a path such as `spec.amiSelectorTerms[0].alias`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location if part != "[key]")
    return "".join(parts).removeprefix(".")


def dig(value: object, *keys: str) -> object:
    """Return the value at a path of keys in nested maps, or None if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def leaves(value: object, location: Location = ()) -> Iterator[tuple[Location, object]]:
    """Yield each value in nested maps and lists that is neither, with its location."""
    if isinstance(value, Mapping | list):
        entries = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, item in entries:
            yield from leaves(item, (*location, key))
    else:
        yield location, value


def foreign_objects(data: object, location: Location) -> Iterator[Finding]:
    """Yield an error for each Python object that YAML cannot represent."""
    for at, value in leaves(data, location):
        if not isinstance(value, str | int | float | None) and value is not UNKNOWN:
            hint = "Use text, numbers, booleans, lists and dicts."
            yield Finding(field_path(at), f"is a Python {type(value).__name__}", hint, code="wrong-type")


def _is_follow_on_error(detail: ErrorDetails, others: Sequence[ErrorDetails]) -> bool:
    """Return whether an error only follows from another.

    pydantic drops a list's bad items, and then calls the list too short.
    """
    depth = len(detail["loc"])
    return detail["type"] == "too_short" and any(o["loc"][:depth] == detail["loc"] and o is not detail for o in others)


def _to_finding(model: type[BaseModel], detail: ErrorDetails) -> Finding:
    """Convert one of pydantic's errors to a finding."""
    field, kind, value = field_path(detail["loc"]), detail["type"], detail["input"]
    context = detail.get("ctx", {})
    if isinstance(invalid := context.get("error"), InvalidValue):
        return replace(invalid.finding, field=".".join(filter(None, (field, invalid.finding.field))))
    if kind == "extra_forbidden":
        *parents, key = detail["loc"]
        known = keys_of(_model_at(model, parents))
        hint = ("exclude" in known and _NOT_TYPING_SLIPS.get(str(key))) or suggest(str(key), known)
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
