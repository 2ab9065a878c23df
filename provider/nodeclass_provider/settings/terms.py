"""Parses and validates one entry of `amiSelectorTerms`."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from nodeclass_provider.findings import guess
from nodeclass_provider.settings.families import FAMILIES, Family
from nodeclass_provider.settings.scalars import ImageId, InvalidValue, Owner, Text, correct_spelling, stripped
from nodeclass_provider.settings.validation import Record

_PARAMETER = re.compile(
    r"(?:arn:aws[a-z-]*:ssm:(?P<region>[a-z0-9-]+):(?:[0-9]{12})?:parameter(?=/))?"
    r"(?P<path>/?[A-Za-z0-9_.-]+(?:/[A-Za-z0-9_.-]+)*)(?P<selector>:[A-Za-z0-9_.-]+)?"
)
PLACEHOLDERS = {"region": "us-west-2", "kubernetesVersion": "1.33"}  # each with a sample
PLACEHOLDER = re.compile(rf"\{{({'|'.join(PLACEHOLDERS)})\}}")
# Also as other template languages would write one.
_BRACED = re.compile(r"\$?\{+ *\.?([\w. -]*?) *\}+")
_OTHER_SPELLINGS = {
    **dict.fromkeys(("region", "awsregion", "regionname"), "region"),
    **dict.fromkeys(
        ("kubernetes", "k8s", "k8sversion", "kubeversion", "clusterversion", "eksversion"), "kubernetesVersion"
    ),
}
_LONGEST_FILTER_VALUE = 255
MOST_TERM_TAGS = 20  # Karpenter's own limit


@dataclass(frozen=True)
class Alias:
    """A parsed `alias` term, such as `al2023@latest`."""

    family: Family
    release: str | None
    """None for `@latest`."""

    def __str__(self) -> str:
        return f"{self.family.alias}@{self.release or 'latest'}"


@dataclass(frozen=True)
class ParameterName:
    """An SSM parameter by name or ARN, perhaps with `:version` or `:label`."""

    text: str
    path: str
    selector: str
    region: str | None
    """Set for an ARN."""

    def __str__(self) -> str:
        return self.text


def parse_alias(value: object) -> Alias:
    families = {family.alias: family for family in FAMILIES.values()}
    name, _, version = (part.strip() for part in stripped(value).lower().partition("@"))
    if name not in families:
        raise InvalidValue(f"unknown family {name!r} in {value!r}", _family_hint(name, version))
    family = families[name]
    if version == "latest":
        return Alias(family, None)
    if release := family.parse_release(version):
        return Alias(family, release)
    raise InvalidValue(
        f"{value!r} names no release", f"Write {name}@latest, or a release: {name}@{family.release_example}."
    )


def _family_hint(name: str, version: str) -> str:
    """Return the next step for an unknown family, which may be a known one with a variant added to its name."""
    for family in FAMILIES.values():
        added = sorted(re.findall(r"[a-z0-9]+", name.removeprefix(family.alias).replace("gpu", "nvidia")))
        for variant in family.builds:
            if name.startswith(family.alias) and added == sorted(variant.split("-")):
                return (
                    f"Write {family.alias}@{version or 'latest'}, and set `variant: {variant}` on the class."
                    f" A plain manifest has no variant: there, select the {variant} images by ssmParameter or by name."
                )
    return correct_spelling(name, (family.alias for family in FAMILIES.values()))


def parse_parameter_name(value: object) -> ParameterName:
    text = stripped(value).removeprefix("resolve:ssm:")
    if len(text) > 2048 or not (match := _PARAMETER.fullmatch(text)):
        raise InvalidValue(
            f"{value!r} is not an SSM parameter",
            "Give a name such as /golden/eks or its ARN, with :version or :label if you want one.",
        )
    return ParameterName(text, match["path"], match["selector"] or "", match["region"])


def _parameter_template(value: object) -> ParameterName:
    """Parse a parameter name that may have placeholders. Until they are filled in, only its `text` is meaningful."""
    text = stripped(value).removeprefix("resolve:ssm:")
    _check_placeholders(text[:2048], braces_are_text=False)
    sample = PLACEHOLDER.sub(lambda match: PLACEHOLDERS[match[1]], text)
    if sample != text and (match := _PARAMETER.fullmatch(sample)):
        return ParameterName(text, match["path"], match["selector"] or "", match["region"])
    return parse_parameter_name(value)


def _check_placeholders(text: str, *, braces_are_text: bool) -> None:
    """Refuse an unknown placeholder.

    No image or parameter has a brace in its name. A tag may, so there only a near miss is refused.
    """
    for match in _BRACED.finditer(text):
        if PLACEHOLDER.fullmatch(match[0]):
            continue
        meant = _OTHER_SPELLINGS.get(re.sub(r"[^a-z0-9]", "", match[1].lower()), match[1])
        hint = guess(f"{{{meant}}}", [f"{{{name}}}" for name in PLACEHOLDERS])
        if hint or not braces_are_text:
            raise InvalidValue(
                f"unknown placeholder {match[0]}",
                hint or "Use {region} or {kubernetesVersion}.",
                code="unknown-placeholder",
            )


def _filter_value(value: object) -> str:
    if not 0 < len(text := stripped(value)) <= _LONGEST_FILTER_VALUE:
        raise InvalidValue(f"has {len(text)} characters", f"Give 1 to {_LONGEST_FILTER_VALUE}; * matches any text.")
    _check_placeholders(text, braces_are_text=True)
    return text


def _name_pattern(value: object) -> str:
    _check_placeholders(text := _filter_value(value), braces_are_text=False)
    return text


_FilterValue = Annotated[str, BeforeValidator(_filter_value)]
_AS_TEXT = WithJsonSchema({"type": "string"})


class Term(Record):
    """Selects images by one of `alias`, `id`, `ssmParameter`, or a search by `name` and `tags`."""

    alias: Annotated[Alias, PlainValidator(parse_alias), _AS_TEXT] | None = None
    """A family, with `@latest` or a release: `al2023@latest`, `bottlerocket@v1.52.0`. It must be the only term."""
    id: ImageId | None = None
    """One AMI id."""
    ssm_parameter: Annotated[ParameterName, PlainValidator(_parameter_template), _AS_TEXT] | None = None
    """The name or ARN of a parameter that holds an AMI id, or JSON with `image_id`. It may end in `:version` or
    `:label`. Another account's parameter needs its ARN."""
    name: Annotated[str, BeforeValidator(_name_pattern)] | None = None
    """An image name, in which `*` and `?` are wildcards."""
    owner: Owner = None
    """The account whose images to search: its id, `self`, `amazon` or `aws-marketplace`. Default for a search by `name`
    or by an `ec2:SharedTag/` tag: `self` and `amazon`."""
    tags: Annotated[dict[Text, _FilterValue], Field(max_length=MOST_TERM_TAGS)] | None = None
    """Tags that the image must have, where `*` is any value. A shared image shows only its `ec2:SharedTag/` tags."""
    include_deprecated: bool | None = None
    """Overrides the class's `includeDeprecated` for this term."""

    @model_validator(mode="after")
    def _selects_one_way(self) -> Self:
        given = self._given()
        if not given.keys() - {"owner"}:
            raise InvalidValue("selects nothing", "Give alias, id, ssmParameter, name or tags.", code="missing-setting")
        if not self.is_search and len(given) > 1:
            raise InvalidValue(
                f"combines {' and '.join(given)}",
                "alias, id and ssmParameter each stand alone in a term of their own.",
                code="conflicting-settings",
            )
        return self

    @property
    def is_search(self) -> bool:
        return not (self.alias or self.id or self.ssm_parameter)

    @property
    def is_fixed(self) -> bool:
        """Whether the term gives the same images on every day."""
        has_version = self.ssm_parameter and self.ssm_parameter.selector[1:].isdigit()
        return bool(self.id or (self.alias and self.alias.release) or has_version)

    @property
    def templates(self) -> list[str]:
        """The term's values that have a placeholder."""
        texts = (self.name, self.ssm_parameter and self.ssm_parameter.text, *(self.tags or {}).values())
        return [text for text in texts if text and PLACEHOLDER.search(text)]

    def _given(self) -> dict[str, object]:
        exact = {"alias": self.alias, "id": self.id, "ssmParameter": self.ssm_parameter}
        search = {"name": self.name, "owner": self.owner, "tags": self.tags}
        return {key: value for key, value in (exact | search).items() if value}

    def __str__(self) -> str:
        """Return the term's one unambiguous spelling. Pins store it, so it must never change."""
        words = [f"{key}={_quoted(str(value))}" for key, value in self._given().items() if key != "tags"]
        words += [f"tag:{_quoted(key)}={_quoted(value)}" for key, value in sorted((self.tags or {}).items())]
        return " ".join(words)


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_.:/@*?-]+", text) else json.dumps(text)
