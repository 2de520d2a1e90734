"""Resources, their URI templates, and skills."""

import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from ._content import ResourceContents
from ._json import Object, present


@dataclass
class Resource:
    """One of a template's resources, as lists show it."""

    uri: str
    name: str
    title: str | None = None
    description: str | None = None


@dataclass
class ResourceResult:
    """Several contents, or how many seconds a client may cache them."""

    contents: list[ResourceContents]
    ttl: float | None = None


def result(value: str | bytes | ResourceContents | ResourceResult, uri: str, mime_type: str) -> Object:
    if isinstance(value, str | bytes):
        value = ResourceContents(uri, value)
    if isinstance(value, ResourceContents):
        value = ResourceResult([value])
    return present(
        contents=[contents.contents(mime_type) for contents in value.contents],
        ttlMs=None if value.ttl is None else round(value.ttl * 1000),
    )


class Template:
    """The host does not say which template matched, and gives no variables for a URI that is also listed."""

    def __init__(self, template: str) -> None:
        path, queries = re.subn(r"\{[?&][^}]*\}", "", template)
        parts = re.split(r"\{([^}]*)\}", path)
        expression = re.escape(parts[0])
        for variable, literal in zip(parts[1::2], parts[2::2], strict=True):
            expression += ("(.+?)" if variable.startswith("+") else "([^/?#]+?)") + re.escape(literal)
        self._names = [variable.removeprefix("+") for variable in parts[1::2]]
        self._pattern = re.compile(expression + (r"(?:\?(.*))?" if queries else "()"))

    def variables(self, uri: str) -> dict[str, str] | None:
        """None if the URI does not fit."""
        if not (match := self._pattern.fullmatch(uri)):
            return None
        *values, query = match.groups("")
        return dict(parse_qsl(query)) | dict(zip(self._names, map(unquote, values), strict=True))


def skill_files(folder: Path) -> Object:
    if not (folder / "SKILL.md").is_file():
        raise FileNotFoundError(f"{folder} has no SKILL.md")
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: _skill_file(folder / name) for name in names if "/." not in f"/{name}"}


def _skill_file(path: Path) -> Object:
    data = path.read_bytes()
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"blob": data, "mimeType": mimetypes.guess_type(path.name)[0] or "application/octet-stream"}
