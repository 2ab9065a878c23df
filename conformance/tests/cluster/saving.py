"""Writes a cluster's objects to a file, one to a line, without the bulk that says nothing of a roll-out."""

import json

_BULK = {"uid", "resourceVersion", "ownerReferences", "capacity", "allocatable", "nodeInfo", "daemonEndpoints"}
_POD_SETTINGS = {"affinity", "containers", "volumes"}


def write_objects(path, head, objects):
    kept = [_trimmed(each) for each in objects if _is_listed_by_us(each)]
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in (head, *kept)))


def _is_listed_by_us(resource):
    if resource["kind"] == "Event":
        return (resource.get("reason"), resource["involvedObject"]["kind"]) == ("DisruptionBlocked", "NodeClaim")
    return resource["kind"] != "Deployment"


def _trimmed(resource):
    resource = _without(_BULK | _POD_SETTINGS, resource)
    metadata = resource["metadata"]
    # Of the record of who wrote which field, only the time of a spec's last edit matters.
    writers = [each for each in metadata["managedFields"] if "f:spec" in each["fieldsV1"]]
    metadata["managedFields"] = [{"time": each["time"], "fieldsV1": {"f:spec": {}}} for each in writers]
    if resource["kind"] == "Node":  # The others repeat those of its claim.
        metadata["labels"] = {
            key: value for key, value in metadata["labels"].items() if key.startswith("karpenter.sh/")
        }
    return resource


def _without(keys, value):
    if not isinstance(value, dict):
        return value
    return {key: _without(keys, member) for key, member in value.items() if key not in keys}
