"""Reading Parameter Store: own, public and shared parameters, by version or label."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from nodeclass_sandbox.services import paging
from nodeclass_sandbox.services.identity import caller_arn
from nodeclass_sandbox.state import AWS, Parameter, State, Version, digest
from nodeclass_sandbox.wire import AwsError, Call, Document

T = TypeVar("T")

_REFERENCE = re.compile(
    r"(?:arn:[\w-]+:ssm:(?P<region>[\w-]+):(?P<account>\d*):parameter)?(?P<name>[\w./-]+)(?P<selector>:[\w.-]+)?",
    re.ASCII,
)
_PUBLIC_NAMESPACES = {"ami-amazon-linux-latest", "ami-windows-latest", "bottlerocket", "canonical", "ecs", "eks"}
_ABSENT = ("ParameterNotFound", "ParameterVersionNotFound")


def stored(state: State, account: str, region: str, name: str) -> Parameter | None:
    """A name outside any hierarchy means the same with or without its slash, and ARNs always have one."""
    parameter = state.parameters.get((account, region, name))
    bare = name.removeprefix("/")
    if parameter is None and "/" not in bare:
        return state.parameters.get((account, region, bare)) or state.parameters.get((account, region, f"/{bare}"))
    return parameter


def get_parameter(state: State, call: Call) -> Document:
    return {"Parameter": _read(state, call, call.params["Name"])}


def get_parameters(state: State, call: Call) -> Document:
    names = call.params["Names"]
    if not 1 <= len(names) <= 10:
        raise AwsError("ValidationException", "Value at 'names' failed to satisfy constraint: from 1 to 10 members")
    found, invalid = [], []
    for name in sorted(set(names)):
        try:
            found.append(_read(state, call, name))
        except AwsError as error:
            if error.code not in _ABSENT:
                raise
            invalid.append(name)
    return {"Parameters": found, "InvalidParameters": invalid}


def get_parameters_by_path(state: State, call: Call) -> Document:
    path = call.params["Path"]
    if not path.startswith("/"):
        raise AwsError("ValidationException", "The parameter name must begin with a forward slash.")
    below = _below(path, recursive=call.params.get("Recursive", False))
    parameters = [each for each in _all(state, _home(call, path), call.region) if below(each.name)]
    return _paged(call, parameters, 10, lambda each: _value(call, each, each.versions[-1]))


def get_parameter_history(state: State, call: Call) -> Document:
    parameter, _ = _locate(state, call, call.params["Name"])

    def entry(version: Version) -> Document:
        value = _value(call, parameter, version)["Value"]
        return {**_metadata(parameter, version), "Value": value, "Labels": list(version.labels)}

    return _paged(call, parameter.versions, 50, entry)


def describe_parameters(state: State, call: Call) -> Document:
    if call.params.get("Shared"):
        regional = (each for each in state.parameters.values() if each.region == call.region)
        parameters = [each for each in regional if call.account in each.shared_with]
    else:
        parameters = _all(state, call.account, call.region)
    older_style = [{"Option": "BeginsWith", **each} for each in call.params.get("Filters", [])]
    for condition in (*call.params.get("ParameterFilters", []), *older_style):
        parameters = [each for each in parameters if _satisfies(each, condition)]
    return _paged(call, parameters, 50, lambda each: {**_metadata(each, each.versions[-1]), "ARN": each.arn})


def _home(call: Call, name: str) -> str:
    """The account in which a plain name is looked up."""
    if not name.startswith("/aws/service/"):
        return call.account
    namespace = name.split("/")[3]
    if namespace not in _PUBLIC_NAMESPACES:
        raise AwsError("AccessDeniedException", f'No access to "/aws/" namespace: aws/service/{namespace} is not valid')
    return AWS


def _locate(state: State, call: Call, reference: str) -> tuple[Parameter, str | None]:
    reference = reference.strip()
    if " " in reference:
        raise AwsError("ValidationException", "Parameter name: can't contain spaces.")
    parts = _REFERENCE.fullmatch(reference)
    if not parts:
        raise AwsError("ParameterNotFound", "")
    if parts["region"] not in (None, call.region):
        raise AwsError("ValidationException", f"Incorrect region in: {reference}")
    account = parts["account"] or _home(call, parts["name"])
    parameter = stored(state, account, call.region, parts["name"])
    # Another account's parameter is denied whether or not it exists.
    if account not in (call.account, AWS) and not (parameter and call.account in parameter.shared_with):
        raise AwsError(
            "AccessDeniedException",
            f"User: {caller_arn(call)} is not authorized to perform: ssm:{call.action} on resource: {reference} "
            f"because no resource-based policy allows the ssm:{call.action} action",
        )
    if parameter is None:
        raise AwsError("ParameterNotFound", "")
    return parameter, parts["selector"]


def _read(state: State, call: Call, reference: str) -> Document:
    parameter, selector = _locate(state, call, reference)
    if selector is None:
        return _value(call, parameter, parameter.versions[-1])
    for version in parameter.versions:
        if selector[1:] in (str(version.number), *version.labels):
            return {**_value(call, parameter, version), "Selector": selector}
    raise AwsError("ParameterVersionNotFound", f"Systems Manager could not find {selector[1:]} of {parameter.name}.")


def _value(call: Call, parameter: Parameter, version: Version) -> Document:
    value = version.value
    if parameter.type == "SecureString" and not call.params.get("WithDecryption"):
        value = "AQICAH" + base64.b64encode(digest(parameter.arn, value, length=64).encode()).decode()
    return {
        # A shared parameter has no name in the reader's account.
        "Name": parameter.name if parameter.account in (call.account, AWS) else parameter.arn,
        "ARN": parameter.arn,
        "Type": parameter.type,
        "DataType": parameter.data_type,
        "Value": value,
        "Version": version.number,
        "LastModifiedDate": version.modified.timestamp(),
    }


def _metadata(parameter: Parameter, version: Version) -> Document:
    return {
        "Name": parameter.name,
        "Type": parameter.type,
        "DataType": parameter.data_type,
        "Tier": parameter.tier,
        "Version": version.number,
        "LastModifiedDate": version.modified.timestamp(),
        "Policies": [],
        **({"Description": version.description} if version.description else {}),
        **({"KeyId": "alias/aws/ssm"} if parameter.type == "SecureString" else {}),
    }


def _all(state: State, account: str, region: str) -> list[Parameter]:
    return [each for key, each in state.parameters.items() if key[0] == account and key[1] == region]


def _below(path: str, *, recursive: bool) -> Callable[[str], bool]:
    prefix = path.rstrip("/") + "/"
    return lambda name: name.startswith(prefix) and (recursive or "/" not in name.removeprefix(prefix))


def _satisfies(parameter: Parameter, condition: Document) -> bool:
    key, option, values = condition["Key"], condition.get("Option", "Equals"), condition.get("Values", [])
    if key == "Path":
        return any(_below(path, recursive=option == "Recursive")(parameter.name) for path in values)
    fields = {"Name": parameter.name, "Type": parameter.type, "Tier": parameter.tier, "DataType": parameter.data_type}
    if key not in fields and not key.startswith("tag:"):
        raise AwsError("InvalidFilterKey", f"The following filter key is not valid: {key}.")
    actual = fields.get(key) or parameter.tags.get(key.removeprefix("tag:"))
    if actual is None or not values:
        return actual is not None
    if option == "Contains":
        return any(value in actual for value in values)
    return actual.startswith(tuple(values)) if option == "BeginsWith" else actual in values


def _paged(call: Call, items: Sequence[T], limit: int, describe: Callable[[T], Document]) -> Document:
    size = call.params.get("MaxResults", limit)
    if not 1 <= size <= limit:
        raise AwsError("ValidationException", f"Value at 'maxResults' failed to satisfy constraint: from 1 to {limit}")
    found, token = paging.page(call, items, size)
    return {"Parameters": [describe(item) for item in found], **({"NextToken": token} if token else {})}
