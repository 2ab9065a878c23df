"""Makes a YAML document hold other data by rewriting only the values that differ."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from nodeclass_provider.adapters.files.yaml_scalars import write_inline
from nodeclass_provider.adapters.files.yaml_tree import YamlNode
from nodeclass_provider.findings import NodeClassError

Data = Mapping[str, object]

_LINE_END = re.compile(r"\r\n|\n|\r")
_COLON_AND_PROPERTIES = re.compile(r"[ \t]*:([ \t]+[&!]\S*)*")
_COMMA = re.compile(r"(\s|#[^\r\n]*[\r\n])*,[ \t]*")
_NAMESPACED_KEY = re.compile(r"[A-Za-z]+:[A-Za-z]+")


@dataclass(frozen=True)
class Layout:
    """How new text is written. The root's keys are at depth 1."""

    record_depth: int
    """The depth of the keys whose values may be laid out afresh, when one written on a single line changes."""
    inline_depth: int
    """The depth from which a key's mapping is written on the key's line."""


def same(left: object, right: object) -> bool:
    """Return whether two values are equal, telling `true` from `1` but not a list from a tuple."""
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def splice(text: str, root: YamlNode | None, wanted: Data, layout: Layout, *, source: str) -> str:
    """Return `text` changed to hold `wanted`. `root` is its only document, parsed with a final line end."""
    splicer = _Splicer(text, root, layout, source)
    if root is not None and root.kind == "mapping":
        splicer.update(root, wanted, depth=1)
    else:
        splicer.fill_empty_document(root, wanted)
    return splicer.result()


def line_end_of(text: str) -> str:
    found = _LINE_END.search(text)
    return found[0] if found else "\n"


class _Splicer:
    def __init__(self, text: str, root: YamlNode | None, layout: Layout, source: str) -> None:
        self._text, self._layout, self._source = text, layout, source
        self._newline = line_end_of(text)
        self._step = self._indent_step(root)
        self._edits: list[tuple[int, int, str]] = []

    def result(self) -> str:
        pieces, position = [], 0
        # The sort is stable: of two insertions at one place, the inner mapping's was made first and stays first.
        for start, end, new in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self._text[position:start], new]
            position = max(position, end)
        return "".join([*pieces, self._text[position:]])

    def fill_empty_document(self, root: YamlNode | None, wanted: Data) -> None:
        start, end = (root.start, root.end) if root else (len(self._text), len(self._text))
        self._edits.append((start, end, self._block(wanted, column=0, depth=1)))

    def update(self, mapping: YamlNode, wanted: Data, depth: int) -> None:
        self._refuse_if_aliased(mapping)
        current = mapping.value()
        if mapping.merge and any(key not in wanted for source in mapping.merged_in() for key in source.value()):
            raise self._refusal(mapping.merge[0].line, "a value to remove comes in through `<<`")
        for name, (key, value) in mapping.entries.items():
            if name not in wanted:
                self._remove(mapping, key, value)
            elif not same(current[name], wanted[name]):
                self._change(mapping, key, value, wanted[name], depth)
        added = {
            name: value
            for name, value in wanted.items()
            if name not in mapping.entries and not (name in current and same(current[name], value))
        }
        if mapping.is_flow:
            self._add_to_flow(mapping, added)
        else:
            self._add_to_block(mapping, added, list(wanted), depth)

    def _change(self, mapping: YamlNode, key: YamlNode, value: YamlNode, new: object, depth: int) -> None:
        colon = _COLON_AND_PROPERTIES.match(self._text, key.end)
        if colon is None:
            raise self._refusal(key.line, "a key stands apart from its colon")
        if isinstance(new, Mapping) and self._can_update(value, new, depth):
            self.update(value, new, depth + 1)
            if not new and not value.is_flow:
                self._edits.append((colon.end(), colon.end(), " {}"))
            return
        if value.kind == "alias" and depth == 1:
            raise self._refusal(key.line, f"`{key.text}` is an alias")
        self._refuse_if_aliased(*value.walk())
        after_colon = self._text.index(":", key.end) + 1
        as_block = not mapping.is_flow and self._is_written_as_block(new, depth)
        inline = "" if as_block else " " + write_inline(new)
        end = self._content_end(value)
        if line_end := _LINE_END.search(self._text, after_colon, value.start):
            # The old value starts on a later line, so what follows the colon may be a comment.
            self._edits.append((after_colon, after_colon, inline))
            self._cut(max(value.start, line_end.end()), end)
        else:
            self._edits.append((after_colon, max(after_colon, end), inline))
        if as_block and isinstance(new, Mapping):
            below = self._next_line(end)
            self._edits.append((below, below, self._block(new, self._column(key) + self._step, depth + 1)))

    def _can_update(self, value: YamlNode, new: Data, depth: int) -> bool:
        if value.kind != "mapping" or not value.pairs():
            return False
        if depth < self._layout.record_depth:
            return bool(new) or self._spans_lines(value) or not value.is_flow
        return value.merge is None and (self._spans_lines(value) or not value.is_flow)

    def _remove(self, mapping: YamlNode, key: YamlNode, value: YamlNode) -> None:
        self._refuse_if_aliased(key, *value.walk())
        end = self._content_end(value)
        if not mapping.is_flow:
            self._edits.append((self._line_start(key.start), self._next_line(end), ""))
        elif comma := _COMMA.match(self._text, end):
            self._cut(key.start, comma.end())
        else:
            # The comma before the last entry stays: YAML allows it, and it may be on another entry's line.
            self._cut(key.start, end)

    def _add_to_block(self, mapping: YamlNode, added: Data, order: list[str], depth: int) -> None:
        """Insert each new key after the key that precedes it in `order`."""
        first = mapping.pairs()[0][0]
        position = self._line_start(first.start)
        if mapping.merge:
            position = self._next_line(self._content_end(mapping.merge[1]))
        for name in order:
            if name in mapping.entries:
                value = mapping.entries[name][1]
                # Nothing goes right after a `|` or `>` scalar, whose value can depend on the line ends that follow it.
                if self._content_end(value) == value.end:
                    position = self._next_line(value.end)
            elif name in added:
                self._edits.append((position, position, self._block({name: added[name]}, self._column(first), depth)))

    def _add_to_flow(self, mapping: YamlNode, added: Data) -> None:
        """Insert the new keys first, where no existing line needs a comma."""
        entries = [f"{write_inline(name)}: {write_inline(value)}" for name, value in added.items()]
        if not mapping.pairs():
            self._edits.append((mapping.end - 1, mapping.end - 1, ", ".join(entries)))
            return
        first = mapping.pairs()[0][0].start
        start = self._line_start(first)
        if (indent := self._text[start:first]).strip():
            self._edits.append((first, first, "".join(f"{entry}, " for entry in entries)))
        else:
            self._edits.append((start, start, "".join(f"{indent}{entry},{self._newline}" for entry in entries)))

    def _block(self, data: Data, column: int, depth: int) -> str:
        lines = []
        for name, value in data.items():
            head = " " * column + (name if _NAMESPACED_KEY.fullmatch(name) else write_inline(name)) + ":"
            if isinstance(value, Mapping) and self._is_written_as_block(value, depth):
                lines.append(head + self._newline + self._block(value, column + self._step, depth + 1))
            else:
                lines.append(f"{head} {write_inline(value)}{self._newline}")
        return "".join(lines)

    def _is_written_as_block(self, value: object, depth: int) -> bool:
        return isinstance(value, Mapping) and bool(value) and depth < self._layout.inline_depth

    def _cut(self, start: int, end: int) -> None:
        """Remove a stretch of text, and its lines too if nothing else is on them."""
        line_start, next_line = self._line_start(start), self._next_line(end)
        if not (self._text[line_start:start] + self._text[end:next_line]).strip():
            start, end = line_start, next_line
        self._edits.append((start, end, ""))

    def _indent_step(self, root: YamlNode | None) -> int:
        for key, value in root.pairs() if root else ():
            if value.kind == "mapping" and not value.is_flow:
                return max(self._column(value.pairs()[0][0]) - self._column(key), 1)
        return 2

    def _content_end(self, node: YamlNode) -> int:
        """Return where a value's text ends. A `|` or `>` scalar's end mark lies past the blank lines after it."""
        return node.start + len(self._text[node.start : node.end].rstrip(" \t\r\n"))

    def _spans_lines(self, node: YamlNode) -> bool:
        return _LINE_END.search(self._text, node.start, node.end) is not None

    def _line_start(self, index: int) -> int:
        return self._text.rfind(self._newline[-1], 0, index) + 1

    def _next_line(self, index: int) -> int:
        found = _LINE_END.search(self._text, index)
        return found.end() if found else len(self._text)

    def _column(self, key: YamlNode) -> int:
        return key.start - self._line_start(key.start)

    def _refuse_if_aliased(self, *nodes: YamlNode) -> None:
        for node in nodes:
            if node.aliased_on_line:
                reason = (
                    f"the value to change carries the anchor &{node.anchor}, which line {node.aliased_on_line} uses"
                )
                raise self._refusal(node.line, reason)

    def _refusal(self, line: int, reason: str) -> NodeClassError:
        hint = "Nothing was written. Spell that out as plain `key: value` lines, then run the command again."
        message, facts = f"{self._source}, line {line}: {reason}", {"path": self._source, "line": line}
        return NodeClassError.of("", message, hint, code="stack-file-uneditable", facts=facts)
