"""JSON text from the values that handlers return."""

import dataclasses
import json
from base64 import b64encode
from collections.abc import Mapping, Set
from datetime import date, time
from enum import Enum
from typing import Any
from uuid import UUID

Object = dict[str, Any]


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Set):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


# Made once: json.dumps with options would build an encoder in every call.
dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
loads = json.JSONDecoder().decode


def present(**members: object) -> Object:
    """MCP wants a member that has no value left out, not null."""
    return {name: value for name, value in members.items() if value is not None}
