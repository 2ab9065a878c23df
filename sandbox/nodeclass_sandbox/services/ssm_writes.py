"""Writing to Parameter Store: values, labels and tags."""

import re
import time
from dataclasses import replace

from nodeclass_sandbox.services.ssm_reads import stored
from nodeclass_sandbox.state import Parameter, PendingWrite, State, Version
from nodeclass_sandbox.wire import AwsError, Call, Document

_NAME = re.compile(r"/?[\w.-]+|(?:/[\w.-]+){2,15}", re.ASCII)
_LABEL = re.compile(r"(?!\d|aws|ssm)[\w.-]{1,100}", re.ASCII | re.IGNORECASE)
_IMAGE = "aws:ec2:image"


def put_parameter(state: State, call: Call) -> Document:
    params = call.params
    name, value = params["Name"].strip(), params["Value"]
    if re.match(r"/?(aws|ssm)", name, re.IGNORECASE):
        raise AwsError("AccessDeniedException", f"No access to reserved parameter name: {name.lstrip('/')}.")
    if not _NAME.fullmatch(name):
        raise AwsError("ValidationException", "Parameter name must be a fully qualified name.")
    if params.get("Overwrite") and params.get("Tags"):
        raise AwsError("ValidationException", "Invalid request: tags and overwrite can't be used together.")
    existing = stored(state, call.account, call.region, name)
    if existing and not params.get("Overwrite"):
        raise AwsError("ParameterAlreadyExists", "The parameter already exists. To overwrite it, set overwrite.")
    if not existing and "Type" not in params:
        raise AwsError("ValidationException", "A parameter type is required when you create a parameter.")
    if existing and len(existing.versions) == 100 and existing.versions[0].labels:
        raise AwsError("ParameterMaxVersionLimitExceeded", f"The oldest version of {name} has a label. Move it first.")

    parameter = _with_settings(existing or Parameter(call.account, call.region, name), params)
    queued = sum(write.parameter.key == parameter.key for write in state.pending)
    if parameter.data_type == _IMAGE:
        due = time.monotonic() + state.validation_delay
        state.pending.append(PendingWrite(due, parameter, value, params.get("Description")))
    else:
        state.parameters[parameter.key] = parameter.with_value(value, params.get("Description"))
    return {"Version": parameter.next_number + queued, "Tier": parameter.tier}


def _with_settings(parameter: Parameter, params: Document) -> Parameter:
    kind, data_type = params.get("Type", parameter.type), params.get("DataType", parameter.data_type)
    if kind not in ("String", "StringList", "SecureString"):
        raise AwsError("ValidationException", f"Value '{kind}' at 'type' failed to satisfy constraint")
    if data_type not in ("text", _IMAGE, "aws:ssm:integration") or (data_type == _IMAGE and kind != "String"):
        raise AwsError("ValidationException", f"The following data type is not supported for {kind}: {data_type}")
    size, tier = len(params["Value"].encode()), params.get("Tier", parameter.tier)
    if tier == "Intelligent-Tiering":
        tier = "Advanced" if size > 4096 else parameter.tier
    if (parameter.tier, tier) == ("Advanced", "Standard"):
        raise AwsError("ValidationException", "You can't downgrade a parameter from the advanced to the standard tier.")
    if tier not in ("Standard", "Advanced") or not 0 < size <= (8192 if tier == "Advanced" else 4096):
        raise AwsError("ValidationException", f"The {tier} tier does not take a value of {size} bytes.")
    tags = {**parameter.tags, **{tag["Key"]: tag["Value"] for tag in params.get("Tags", [])}}
    return replace(parameter, type=kind, data_type=data_type, tier=tier, tags=tags)


def finish_validations(state: State) -> None:
    """Stores each due value that names an available image. The others vanish: AWS reports them only as events."""
    now = time.monotonic()
    while state.pending and state.pending[0].due <= now:
        write = state.pending.pop(0)
        parameter = write.parameter
        image = state.image(parameter.account, parameter.region, write.value)
        if image is None or image.state != "available":
            continue
        # Labels and tags may have changed while the value waited.
        if current := state.parameters.get(parameter.key):
            parameter = replace(current, type=parameter.type, data_type=parameter.data_type, tier=parameter.tier)
        state.parameters[parameter.key] = parameter.with_value(write.value, write.description)


def delete_parameter(state: State, call: Call) -> Document:
    _delete(state, _own(state, call))
    return {}


def delete_parameters(state: State, call: Call) -> Document:
    deleted, invalid = [], []
    for name in call.params["Names"]:
        if parameter := stored(state, call.account, call.region, name):
            _delete(state, parameter)
            deleted.append(name)
        else:
            invalid.append(name)
    return {"DeletedParameters": deleted, "InvalidParameters": invalid}


def label_parameter_version(state: State, call: Call) -> Document:
    parameter = _own(state, call)
    version = _version(parameter, call)
    given = call.params["Labels"]
    if not 1 <= len(given) <= 10:
        raise AwsError("ValidationException", "Value at 'labels' failed to satisfy constraint: from 1 to 10 members")
    valid = tuple(dict.fromkeys(label for label in given if _LABEL.fullmatch(label)))
    if len({*version.labels, *valid}) > 10:
        raise AwsError("ParameterVersionLabelLimitExceeded", "A parameter version can have at most 10 labels.")
    state.parameters[parameter.key] = parameter.with_labels(version.number, valid)
    return {"InvalidLabels": [label for label in given if label not in valid], "ParameterVersion": version.number}


def unlabel_parameter_version(state: State, call: Call) -> Document:
    parameter = _own(state, call)
    version, given = _version(parameter, call), call.params["Labels"]
    bare = replace(version, labels=tuple(label for label in version.labels if label not in given))
    versions = tuple(bare if each is version else each for each in parameter.versions)
    state.parameters[parameter.key] = replace(parameter, versions=versions)
    return {
        "RemovedLabels": [label for label in given if label in version.labels],
        "InvalidLabels": [label for label in given if label not in version.labels],
    }


def parameter_tags(state: State, call: Call) -> Document | None:
    if call.params["ResourceType"] != "Parameter":
        return None
    parameter = stored(state, call.account, call.region, call.params["ResourceId"])
    if parameter is None:
        raise AwsError("InvalidResourceId", "")
    if call.action == "ListTagsForResource":
        return {"TagList": [{"Key": key, "Value": value} for key, value in parameter.tags.items()]}
    tags = {key: value for key, value in parameter.tags.items() if key not in call.params.get("TagKeys", [])}
    tags.update({tag["Key"]: tag["Value"] for tag in call.params.get("Tags", [])})
    state.parameters[parameter.key] = replace(parameter, tags=tags)
    return {}


def _own(state: State, call: Call) -> Parameter:
    parameter = stored(state, call.account, call.region, call.params["Name"])
    if parameter is None:
        raise AwsError("ParameterNotFound", "")
    return parameter


def _version(parameter: Parameter, call: Call) -> Version:
    number = call.params.get("ParameterVersion", parameter.versions[-1].number)
    for version in parameter.versions:
        if version.number == number:
            return version
    raise AwsError("ParameterVersionNotFound", f"Systems Manager could not find version {number} of {parameter.name}.")


def _delete(state: State, parameter: Parameter) -> None:
    del state.parameters[parameter.key]
    state.pending = [write for write in state.pending if write.parameter.key != parameter.key]
