"""Reads and writes the one SSM parameter that an `SsmAlias` publishes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.publication import IMAGE_DATA_TYPE, OWNER_TAG, Publication

VALIDATION_SECONDS = 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
# The calls on tags have their own word for a parameter that does not exist.
_ABSENT = ("ParameterNotFound", "ParameterVersionNotFound", "InvalidResourceId")


@dataclass(frozen=True)
class ParameterVersion:
    number: int
    partition: str


@dataclass(frozen=True)
class HistoryEntry:
    """One version in a parameter's history."""

    version: ParameterVersion
    value: str
    labels: frozenset[str]


@dataclass(frozen=True)
class StoredParameter:
    """A parameter as SSM has it, at its newest version."""

    version: ParameterVersion
    value: str
    type: str
    data_type: str
    description: str
    tier: str
    tags: Mapping[str, str]
    history: Sequence[HistoryEntry]
    """All the versions that SSM still keeps, oldest first."""

    @property
    def values(self) -> set[str]:
        return {entry.value for entry in self.history}

    @property
    def labelled(self) -> dict[str, HistoryEntry]:
        return {label: entry for entry in self.history for label in entry.labels}

    @property
    def mark(self) -> str | None:
        return self.tags.get(OWNER_TAG)


class ParameterStore:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._resource = {"ResourceType": "Parameter", "ResourceId": name}

    def read(self) -> StoredParameter | None:
        if not (found := self._unless_absent("GetParameter", Name=self._name)):
            return None
        history = sorted(self._history(), key=lambda entry: entry["Version"])
        listed = self._unless_absent("ListTagsForResource", **self._resource)
        if not history or listed is None:
            return None
        newest = history[-1]
        return StoredParameter(
            version=ParameterVersion(newest["Version"], _partition(found)),
            value=newest["Value"],
            type=newest["Type"],
            data_type=newest.get("DataType", "text"),
            description=newest.get("Description", ""),
            tier=newest.get("Tier", "Standard"),
            tags={tag["Key"]: tag["Value"] for tag in listed.get("TagList", ())},
            history=[
                HistoryEntry(
                    ParameterVersion(entry["Version"], _partition(found)),
                    entry["Value"],
                    frozenset(entry.get("Labels", ())),
                )
                for entry in history
            ],
        )

    def create(self, image_id: str, wanted: Publication, tags: Mapping[str, str]) -> ParameterVersion:
        """Create the parameter with its tags in one call, so that a kill cannot leave one that looks foreign."""
        return self._put(
            image_id, wanted.description, Tags=_tag_list(tags), **({"Tier": wanted.tier} if wanted.tier else {})
        )

    def add_version(self, image_id: str, description: str, tier: str | None) -> ParameterVersion:
        return self._put(image_id, description, Overwrite=True, **({"Tier": tier} if tier else {}))

    def move_labels(self, labels: Sequence[str], version: ParameterVersion) -> None:
        reply = self._call("LabelParameterVersion", Name=self._name, ParameterVersion=version.number, Labels=labels)
        if refused := reply.get("InvalidLabels"):
            message = f"SSM stored version {version.number}, but refused to label it {', '.join(refused)}"
            raise NodeClassError.of(
                "labels", message, "Choose other labels.", code="label-refused", facts={"labels": refused}
            )

    def add_tags(self, tags: Mapping[str, str]) -> None:
        self._call("AddTagsToResource", **self._resource, Tags=_tag_list(tags))

    def remove_tags(self, keys: Sequence[str]) -> None:
        self._call("RemoveTagsFromResource", **self._resource, TagKeys=keys)

    def delete(self) -> None:
        self._unless_absent("DeleteParameter", Name=self._name)

    def _put(self, image_id: str, description: str, **more: object) -> ParameterVersion:
        from nodeclass_provider.adapters.aws.faults import AwsFault  # not at the top, as it loads botocore

        content = {"Value": image_id, "Type": "String", "DataType": IMAGE_DATA_TYPE}
        try:
            reply = self._call("PutParameter", Name=self._name, Description=description, **content, **more)
        except AwsFault as fault:
            if fault.code == "ParameterAlreadyExists":
                message = "another write created the parameter during this update"
                raise NodeClassError.of(
                    "parameterName", message, "Run again, to see whose it is.", code="parameter-other-writer"
                ) from None
            if fault.code == "ParameterMaxVersionLimitExceeded":
                message = "the parameter has 100 versions, and a label keeps SSM from dropping the oldest"
                hint = "Move that label to a newer version, with `aws ssm label-parameter-version`."
                raise NodeClassError.of("parameterName", message, hint, code="parameter-full") from None
            raise
        return self._once_stored(reply["Version"], image_id)

    def _once_stored(self, number: int, image_id: str) -> ParameterVersion:
        """Wait until SSM has stored this version, and return it.

        PutParameter succeeds before SSM has looked at the image. If SSM then rejects it, only an event says so.
        """
        deadline, pause = time.monotonic() + VALIDATION_SECONDS, _FIRST_PAUSE
        while not (found := self._unless_absent("GetParameter", Name=f"{self._name}:{number}")):
            if (left := deadline - time.monotonic()) <= 0:
                raise NodeClassError.of(
                    "imageId",
                    f"SSM had not stored the image as version {number} after {VALIDATION_SECONDS:g} seconds",
                    "No label was moved. SSM drops an image that it cannot validate: check that it is available, "
                    "and that this identity may call ec2:DescribeImages. Then run again.",
                    code="image-not-stored",
                    facts={"imageId": image_id, "version": number},
                )
            time.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_PAUSE)
        if found["Parameter"]["Value"] != image_id:
            message = f"another write took version {number} of the parameter"
            raise NodeClassError.of(
                "imageId",
                message,
                "No label was moved. Find the other writer, then run again.",
                code="parameter-other-writer",
            )
        return ParameterVersion(number, _partition(found))

    def _history(self) -> Iterator[dict[str, Any]]:
        query: dict[str, object] = {"Name": self._name, "MaxResults": 50}
        while page := self._unless_absent("GetParameterHistory", **query):
            yield from page.get("Parameters", ())
            if not page.get("NextToken"):
                return
            query["NextToken"] = page["NextToken"]

    def _unless_absent(self, action: str, **arguments: object) -> dict[str, Any] | None:
        from nodeclass_provider.adapters.aws.faults import AwsFault

        try:
            return self._call(action, **arguments)
        except AwsFault as fault:
            if fault.code in _ABSENT:
                return None
            raise

    def _call(self, action: str, **arguments: Any) -> dict[str, Any]:
        return self._connection.call("ssm", action, **arguments)


def _partition(reply: Mapping[str, Any]) -> str:
    return str(reply["Parameter"]["ARN"]).split(":")[1]


def _tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
