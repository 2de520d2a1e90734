"""Descriptions from docstrings in the Google or Sphinx style."""

import inspect
import re

_HEADING = re.compile(r"(Args|Arguments|Attributes|Parameters|Returns|Raises):\s*")
_GOOGLE_ENTRY = re.compile(r"\s+(\w+)(?: \(.*?\))?:(.*)")
_SPHINX_ENTRY = re.compile(r":(?:param|ivar) (?:.* )??(\w+):(.*)")
_SPHINX_OTHER = re.compile(r":(?:returns?|rtype|raises|type|vartype)\b")


def parse(docstring: str | None) -> tuple[str | None, dict[str, str]]:
    """Returns the prose, and the description of each parameter or attribute."""
    prose: list[str] = []
    entries: dict[str, str] = {}
    # A heading owns the indented lines under it.
    for block in re.split(r"\n(?=\S)", inspect.cleandoc(docstring or "")):
        head, *body = block.split("\n")
        if heading := _HEADING.fullmatch(head):
            if heading[1] not in ("Returns", "Raises"):
                entries |= _google_entries([line for line in body if line.strip()])
        elif entry := _SPHINX_ENTRY.fullmatch(head):
            entries[entry[1]] = " ".join([entry[2], *body])
        elif not _SPHINX_OTHER.match(head):
            prose.append(block)
    return "\n".join(prose).strip() or None, {name: " ".join(text.split()) for name, text in entries.items()}


def _google_entries(lines: list[str]) -> dict[str, str]:
    entries: dict[str, str] = {}
    name = None
    for line in lines:
        entry = _GOOGLE_ENTRY.fullmatch(line)
        if entry and _indent(line) == _indent(lines[0]):
            name = entry[1]
            entries[name] = entry[2]
        elif name:
            entries[name] += line
    return entries


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
