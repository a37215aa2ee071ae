"""Edits to a YAML or JSON text that leave every other character of it as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

Path = Sequence[str | int]

_LINE_END = re.compile(r"\r\n|\r|\n")
# Text that every YAML reader takes for a string without quotes. Go's reads y, n and 1e3 as other types.
_SAFE_PLAIN = re.compile(r"(--\w|/|[A-Za-z]{2}|[0-9]+(m|[KMGT]i|h|s)$)([\w./=,#@+-]|:(?=[\w/]))*", re.ASCII)


class _Loader(yaml.SafeLoader):
    """Kubernetes reads a date or a lone = as text. PyYAML would convert them, or fail."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _loader, node: node.value)


class Document:
    """Raises yaml.YAMLError for a text that does not parse."""

    def __init__(self, text: str) -> None:
        # Lines that are added end as most lines of the file do.
        self._newline = max(("\n", "\r\n", "\r"), key=_LINE_END.findall(text).count)
        self._json = text.lstrip("\ufeff \t\r\n").startswith("{")
        self._load(text)

    def _load(self, text: str) -> None:
        self.text = text
        # JSON may be indented with tabs, which YAML forbids; a space keeps every offset.
        source = text.replace("\t", " ") if self._json else text
        loader = yaml.SafeLoader(source)
        roots = []
        while loader.check_node():
            roots.append(loader.get_node())
        self._root: Any = roots[0] if roots else None
        try:
            self.documents = [document for document in yaml.load_all(source, _Loader) if document is not None]
        except ValueError as error:  # a malformed number, such as 0x_
            raise yaml.YAMLError from error
        self.data: Any = self.documents[0] if self.documents else None

    def set(self, path: Path, value: object) -> None:
        """Set a value, and create any missing mappings above it. A list index one past the end appends."""
        parent, depth = self._root, 0
        while (child := _child(parent, path[depth])) is not None and depth < len(path) - 1:
            if not isinstance(child, MappingNode | SequenceNode) or not child.value:
                break
            parent, depth = child, depth + 1
        for step in reversed(path[depth + 1 :]):
            value = [value] if isinstance(step, int) else {step: value}
        if child is None:
            self._add(parent, path[depth], value)
        elif isinstance(value, str) or parent.flow_style or isinstance(parent, SequenceNode):
            self._replace(child, value, parent.flow_style)
        else:
            self._fill(_entries(parent)[_index(parent, path[depth])], value)

    def remove(self, path: Path) -> None:
        parent = self._root
        for step in path[:-1]:
            parent = _child(parent, step)
        entries, index = _entries(parent), _index(parent, path[-1])
        first, last = entries[index]
        if len(entries) == 1 and not parent.flow_style:
            self._empty(parent)
        elif len(entries) == 1:
            self._splice(parent.start_mark.index + 1, parent.end_mark.index - 1, "")
        elif parent.flow_style and index:
            self._splice(self._end(entries[index - 1][1]), self._end(last), "")
        elif parent.flow_style or (isinstance(parent, MappingNode) and self._before(first).strip()):
            self._splice(first.start_mark.index, entries[index + 1][0].start_mark.index, "")
        else:
            start = first.start_mark.index - len(self._before(first))
            ending = _LINE_END.search(self.text, self._end(last))
            self._splice(start, ending.end() if ending else len(self.text), "")

    def _replace(self, node: Any, value: object, in_flow: bool) -> None:
        quoted = in_flow or not isinstance(value, str) or getattr(node, "style", None) == '"'
        text = json.dumps(value, ensure_ascii=False) if quoted else _scalar(value)
        start = node.start_mark.index
        self._splice(start, self._end(node), f" {text}" if self._end(node) == start else text)

    def _fill(self, entry: tuple[Any, Any], value: object) -> None:
        """Turn `key: {}` or `key:` into a block."""
        key, old = entry
        colon = self.text.index(":", key.end_mark.index) + 1
        end = self._line_end(self._end(old))
        indent = key.start_mark.column + (0 if isinstance(value, list) else 2)
        self._splice(colon, end, self.text[self._end(old) : end] + self._lines(value, indent))

    def _add(self, parent: Any, key: str | int, value: object) -> None:
        first, last = _entries(parent)[-1]
        if parent.flow_style:
            own_line = not self._before(first).strip()
            entry = json.dumps([value] if isinstance(key, int) else {key: value}, ensure_ascii=False)[1:-1]
            gap = self._newline + self._before(first) if own_line else " "
            self._splice(self._end(last), self._end(last), f",{gap}{entry}")
        else:
            is_item = isinstance(key, int)
            indent = max(self._before(first).rfind("-"), 0) if is_item else first.start_mark.column
            end = self._line_end(self._end(last))
            self._splice(end, end, self._lines([value] if is_item else {key: value}, indent))

    def _empty(self, block: Any) -> None:
        first, last = _entries(block)[0]
        start = first.start_mark.index - len(self._before(first))
        empty = "{}" if isinstance(block, MappingNode) else "[]"
        above = self.text[:start].rstrip()
        if above.endswith(":") and "#" not in _LINE_END.split(above)[-1]:
            self._splice(len(above), self._line_end(self._end(last)), f" {empty}")
        else:
            self._splice(start, self._line_end(self._end(last)), " " * (first.start_mark.column + 1) + empty)

    def _lines(self, value: object, indent: int) -> str:
        return "".join(self._newline + " " * indent + line for line in _block(value))

    def _before(self, node: Any) -> str:
        start = node.start_mark.index
        return self.text[max(self.text.rfind(end, 0, start) for end in "\r\n") + 1 : start]

    def _end(self, node: Any) -> int:
        """Return where its own text ends: a block's end mark lies past the comments that follow it."""
        if isinstance(node, ScalarNode):
            return int(node.start_mark.index) + len(self.text[node.start_mark.index : node.end_mark.index].rstrip())
        return int(node.end_mark.index) if node.flow_style else self._end(_entries(node)[-1][1])

    def _line_end(self, position: int) -> int:
        match = _LINE_END.search(self.text, position)
        return match.start() if match else len(self.text)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._load(self.text[:start] + text + self.text[end:])


def _entries(node: Any) -> list[tuple[Any, Any]]:
    """Return each entry's first and last node: key and value, or the item twice."""
    return list(node.value) if isinstance(node, MappingNode) else [(item, item) for item in node.value]


def _index(node: Any, step: str | int) -> int:
    if isinstance(step, int):
        return step if step < len(node.value) else -1
    return max((index for index, (key, value) in enumerate(node.value) if key.value == step), default=-1)


def _child(node: Any, step: str | int) -> Node | None:
    index = _index(node, step)
    return _entries(node)[index][1] if index >= 0 else None


def _scalar(value: object) -> str:
    plain = isinstance(value, str) and _SAFE_PLAIN.fullmatch(value) and yaml.safe_load(value) == value
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def _block(value: object) -> list[str]:
    if isinstance(value, list):
        return [f"{' ' if row else '-'} {line}" for item in value for row, line in enumerate(_block(item))]
    if not isinstance(value, dict):
        return [_scalar(value)]
    lines = []
    for key, item in value.items():
        if isinstance(item, dict | list):
            lines += [f"{_scalar(key)}:", *(("  " if isinstance(item, dict) else "") + line for line in _block(item))]
        else:
            lines.append(f"{_scalar(key)}: {_scalar(item)}")
    return lines
