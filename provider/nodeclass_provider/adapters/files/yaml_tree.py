"""Parses YAML, within fixed limits, into a tree that remembers where each value stands in the text.

It is built from the parser's events, so a file is refused at the event that crosses a limit, before anything expands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, refuse_conflict_markers
from nodeclass_provider.adapters.files.yaml_scalars import Booleans, read_plain
from nodeclass_provider.findings import NodeClassError

MAX_CHARACTERS = MAX_FILE_BYTES
MAX_DEPTH = 64
MAX_VALUES = 250_000
"""Keys and values in one file, counting each alias as all that it stands for."""
MAX_EXPANDED_CHARACTERS = 4 * MAX_CHARACTERS

# The Go readers are ports of libyaml, so it agrees with them best. PyYAML can be built without it.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPES_BY_TAG: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
}
_QUOTED_INPUT = re.compile(r""",? but (found|got) .*| ['"].*['"](?= that cannot|$)""")

# What copying from a web page leaves behind, and the parser blames on some later line.
_PASTED = (
    (re.compile(r"^```", re.MULTILINE), "a Markdown code fence", "Remove the lines with ```."),
    (
        re.compile(r"^[ -]*([\w:./-]+: *)?\u00a0", re.MULTILINE),
        "a no-break space, which YAML does not take for a space",
        "Replace each with a plain space.",
    ),
)


@dataclass(eq=False, slots=True)
class YamlNode:
    kind: Literal["scalar", "mapping", "sequence", "alias"]
    start: int
    end: int
    """Just past the value itself: a block does not own the comments that follow it."""
    line: int
    text: str = ""
    scalar: object = None
    is_plain: bool = False
    """A scalar with no quotes and no tag, whose type the reader decides."""
    is_flow: bool = False
    items: list[YamlNode] = field(default_factory=list)
    entries: dict[str, tuple[YamlNode, YamlNode]] = field(default_factory=dict)
    """A mapping's own keys and values, without those that `<<` brings in."""
    merge: tuple[YamlNode, YamlNode] | None = None
    target: YamlNode | None = None
    anchor: str = ""
    aliased_on_line: int = 0

    @property
    def resolved(self) -> YamlNode:
        return self.target or self

    def pairs(self) -> list[tuple[YamlNode, YamlNode]]:
        """List every key and value as written, `<<` included."""
        return sorted([*self.entries.values(), *filter(None, [self.merge])], key=lambda pair: pair[0].start)

    def walk(self) -> Iterator[YamlNode]:
        yield self
        for child in (*self.items, *(node for pair in self.pairs() for node in pair)):
            yield from child.walk()

    def merged_in(self) -> list[YamlNode]:
        if self.merge is None:
            return []
        source = self.merge[1].resolved
        return [item.resolved for item in source.items] if source.kind == "sequence" else [source]

    def value(self) -> Any:
        """Return the node as plain data. Each alias gives a copy, so changing one place never changes another."""
        node = self.resolved
        if node.kind == "scalar":
            return node.scalar
        if node.kind == "sequence":
            return [item.value() for item in node.items]
        inherited: dict[str, object] = {}
        for source in node.merged_in():
            for key, value in source.value().items():
                inherited.setdefault(key, value)
        return inherited | {key: value.value() for key, (_, value) in node.entries.items()}


@dataclass(frozen=True)
class _Anchored:
    node: YamlNode
    values: int
    characters: int
    height: int


def parse(text: str, *, booleans: Booleans, source: str, field: str = "") -> list[YamlNode]:
    """Return the root of each document. No error quotes a value, as a file may hold secrets."""
    if len(text) > MAX_CHARACTERS:
        message = f"{source} is longer than {MAX_CHARACTERS:,} characters"
        raise NodeClassError.of(field, message, "Split it.", code="file-too-large", facts={"path": source})
    refuse_conflict_markers(text, source=source, field=field)
    builder = _Builder(text, booleans, source, field)
    try:
        return builder.documents()
    except yaml.MarkedYAMLError as error:
        raise builder.syntax_error(error) from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise builder.error(line, "a control character, which YAML does not allow", "Remove it.") from None


class _Builder:
    def __init__(self, text: str, booleans: Booleans, source: str, field: str) -> None:
        self._text, self._booleans, self._source, self._field = text, booleans, source, field
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, _Anchored | None] = {}
        self._values = self._characters = self._deepest = 0

    def error(self, line: int, message: str, hint: str, code: str = "yaml-invalid") -> NodeClassError:
        facts = {"path": self._source, "line": line}
        return NodeClassError.of(self._field, f"{self._source}, line {line}: {message}", hint, code=code, facts=facts)

    def syntax_error(self, error: yaml.MarkedYAMLError) -> NodeClassError:
        mark = error.problem_mark
        line = mark.line + 1 if mark else 1
        if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and may meet its own limit before ours.
            return self._too_deep(line)
        message = f"not valid YAML: {_QUOTED_INPUT.sub('', error.problem or 'it cannot be parsed')}"
        if error.context and error.context_mark and error.context_mark.line + 1 != line:
            message += f" ({error.context} from line {error.context_mark.line + 1})"
        if mark and self._text[mark.index : mark.index + 1] == "\t":
            return self.error(line, message, "Indent with spaces, not tabs.")
        if mark and "{{" in self._text.split("\n")[min(mark.line, self._text.count("\n"))]:
            hint = "Render it first, as `helm template` does, and use the result."
            return self.error(line, "not valid YAML: it is a template, with {{ ... }}", hint)
        for pattern, cause, hint in _PASTED:
            if (found := pattern.search(self._text)) and (at := self._text.count("\n", 0, found.start()) + 1) <= line:
                return self.error(at, f"not valid YAML: {cause}", hint)
        return self.error(line, message, "Check the indentation, quotes and brackets there.")

    def documents(self) -> list[YamlNode]:
        roots = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                roots.append(self._node(next(self._events), depth=1))
        return roots

    def _node(self, event: Any, depth: int) -> YamlNode:
        node = YamlNode("scalar", event.start_mark.index, event.end_mark.index, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            self._follow_alias(node, event.anchor or "", depth)
            return node
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        if event.anchor:
            node.anchor = event.anchor
            self._anchors[node.anchor] = None
        if isinstance(event, yaml.ScalarEvent):
            self._count(node, 1, len(event.value), depth)
            node.text, node.scalar = event.value, self._scalar(event, node.line)
            node.is_plain = event.tag is None and not event.style
        else:
            self._count(node, 1, 0, depth)
            self._fill(node, event, depth)
        if node.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[node.anchor] = _Anchored(node, *size)
        self._deepest = max(self._deepest, deepest)
        return node

    def _follow_alias(self, node: YamlNode, name: str, depth: int) -> None:
        if name not in self._anchors:
            hint = "Define the anchor above it, or quote a value that starts with *."
            raise self.error(node.line, "an alias that has no anchor", hint)
        anchored = self._anchors[name]
        if anchored is None:
            raise self.error(node.line, f"the alias *{name} is inside its own anchor", "Write the value out.")
        self._count(node, anchored.values, anchored.characters, depth + anchored.height)
        node.kind, node.target = "alias", anchored.node
        anchored.node.aliased_on_line = node.line

    def _count(self, node: YamlNode, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._too_deep(node.line)
        if self._values > MAX_VALUES or self._characters > MAX_EXPANDED_CHARACTERS:
            limit = f"{MAX_VALUES:,} values" if self._values > MAX_VALUES else f"{MAX_EXPANDED_CHARACTERS:,} characters"
            hint = "Use fewer aliases, or split it."
            raise self.error(node.line, f"more than {limit} with aliases expanded", hint, "file-too-large")

    def _too_deep(self, line: int) -> NodeClassError:
        return self.error(line, f"nested more than {MAX_DEPTH} levels deep", "Flatten it.", "file-too-large")

    def _scalar(self, event: Any, line: int) -> object:
        if event.tag is None:
            return event.value if event.style else read_plain(event.value, self._booleans)
        tag = event.tag.removeprefix(_STANDARD_TAG)
        if tag in ("!", "str", "timestamp", "merge"):
            return event.value
        value = read_plain(event.value, self._booleans)
        if type(value) not in _TYPES_BY_TAG.get(tag, ()):
            raise self._bad_tag(line)
        return value

    def _bad_tag(self, line: int) -> NodeClassError:
        hint = "Write the value without the tag, or quote a value that starts with !."
        return self.error(line, "a YAML tag that is unknown or does not fit its value", hint)

    def _fill(self, node: YamlNode, event: Any, depth: int) -> None:
        if event.tag not in (None, "!", _STANDARD_TAG + "map", _STANDARD_TAG + "seq"):
            raise self._bad_tag(node.line)
        node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "sequence"
        node.is_flow = bool(event.flow_style)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            last = self._node(event, depth + 1)
            if node.kind == "sequence":
                node.items.append(last)
            else:
                key, last = last, self._node(next(self._events), depth + 1)
                self._add_entry(node, key, last)
            node.end = last.end
        if node.is_flow:
            node.end = event.end_mark.index  # type: ignore[union-attr]

    def _add_entry(self, node: YamlNode, key: YamlNode, value: YamlNode) -> None:
        if key.resolved.kind != "scalar":
            hint = "If this is a template such as {{ name }}, render it first."
            raise self.error(key.line, "a key that is a list or a mapping", hint)
        name = key.resolved.text
        is_merge = name == "<<" and self._text[key.end - 1] == "<"
        if earlier := node.merge if is_merge else node.entries.get(name):
            hint = "Write `<<: [*first, *second]`." if is_merge else "Keep one of the two."
            raise self.error(key.line, f"the key {name!r} is already on line {earlier[0].line}", hint, "duplicate-key")
        if not is_merge:
            node.entries[name] = (key, value)
            return
        node.merge = (key, value)
        if any(source.kind != "mapping" for source in node.merged_in()):
            raise self.error(key.line, "`<<` merges something that is not a mapping", "Point it at a mapping's anchor.")
