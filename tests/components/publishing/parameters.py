"""Looking at the sandbox's Parameter Store."""

NAME = "/images/worker"
_WRITES = ("PutParameter", "LabelParameterVersion", "AddTagsToResource", "RemoveTagsFromResource", "DeleteParameter")


def versions(ssm, name=NAME):
    """Oldest first: each version's value and labels. Empty if there is no such parameter."""
    try:
        history = ssm.get_parameter_history(Name=name)["Parameters"]
    except ssm.exceptions.ParameterNotFound:
        return []
    return [(entry["Value"], sorted(entry["Labels"])) for entry in history]


def tags(ssm, name=NAME):
    listed = ssm.list_tags_for_resource(ResourceType="Parameter", ResourceId=name)["TagList"]
    return {tag["Key"]: tag["Value"] for tag in listed}


def writes(sandbox):
    return [call.action for call in sandbox.calls if call.action in _WRITES]
