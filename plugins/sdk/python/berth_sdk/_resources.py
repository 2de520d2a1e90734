"""Resources, their URI templates, and skills."""

import mimetypes
from dataclasses import dataclass
from pathlib import Path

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
