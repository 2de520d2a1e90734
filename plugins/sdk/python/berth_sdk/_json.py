"""JSON text from the values that handlers return."""

import dataclasses
import json
import sys
from _json import encode_basestring, make_encoder
from base64 import b64encode
from collections.abc import Mapping, Set
from datetime import date, time
from enum import Enum
from typing import Any, NoReturn
from uuid import UUID

Object = dict[str, Any]


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not hasattr(value, "__pydantic_serializer__"):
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
    if pydantic_core := sys.modules.get("pydantic_core"):
        return pydantic_core.to_jsonable_python(value, by_alias=True, fallback=_refuse)
    _refuse(value)


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"{type(value).__name__} has no JSON form")


loads = json.JSONDecoder().decode

# The containers that are being written, by which the encoder finds one that contains itself.
_open: dict[int, object] = {}
# Made once: `json.dumps`, and even `JSONEncoder.encode`, would make it in every call.
_encode = make_encoder(_open, _plain, encode_basestring, None, ":", ",", False, False, False)


def dumps(value: object) -> str:
    try:
        text = "".join(_encode(value, 0))
    except BaseException:
        _open.clear()
        raise
    return text if text.isascii() else well_formed(text)


def well_formed(text: str) -> str:
    """Half of a surrogate pair becomes U+FFFD. It has no UTF-8 form, so passing it to the host would trap."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def present(**members: object) -> Object:
    """MCP wants a member that has no value left out, not null."""
    return {name: value for name, value in members.items() if value is not None}
