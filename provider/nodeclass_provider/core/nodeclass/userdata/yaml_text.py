"""Look at YAML as Karpenter and nodeadm do: the first document only, and without building objects from it."""

from __future__ import annotations


class YamlError(Exception):
    """Holds the line alone, as PyYAML's own message quotes the text."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


def top_level(text: str) -> dict[str, str] | None:
    """A mapping's keys with their plain values; empty for an empty document; None for a list or a scalar."""
    import yaml

    # Go's parser is a port of libyaml, which allows tabs in places where the pure Python loader does not.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        root = next(yaml.compose_all(text, Loader=loader), None)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise YamlError(mark.line + 1 if mark else 1) from None
    if root is None or root.tag == "tag:yaml.org,2002:null":
        return {}
    if not isinstance(root, yaml.MappingNode):
        return None
    return {
        key.value: value.value if isinstance(value, yaml.ScalarNode) else ""
        for key, value in root.value
        if isinstance(key, yaml.ScalarNode)
    }
