"""From what a tool returns to its output schema and its MCP result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, Union, get_args, get_origin

from . import _pydantic, _schema
from ._content import Content, block
from ._json import Object, dumps, present


@dataclass
class ToolResult:
    """A tool's result in full."""

    content: Sequence[str | Content] = ()
    structured: object = None
    is_error: bool = False
    meta: Object | None = None


def output(hint: Any) -> tuple[Object | None, Callable[[Any], Object]]:
    """The output schema for a return type, if it is data, and the function that makes results."""
    members = [member for member in _schema.union_members(hint) if member is not ToolResult]
    if hint is Any or all(member in (str, NoneType) or _is_content(member) for member in members):
        return None, _unstructured
    data = Union[tuple(members)]  # type: ignore[valid-type]  # noqa: UP007
    schema = _schema.of_type(data, "serialization").schema
    dump = _pydantic.Type(data).dump if _pydantic.is_needed(data) else _schema.same
    if schema.get("type") == "object":
        return schema, lambda value: _full(value) if isinstance(value, ToolResult) else _structured(dump(value))
    # Older clients take only objects.
    inner = {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
    wrapper = present(
        type="object", properties={"result": inner}, required=["result"], **{"$defs": schema.get("$defs")}
    )
    return (
        wrapper,
        lambda value: _full(value) if isinstance(value, ToolResult) else _structured({"result": dump(value)}),
    )


def _is_content(hint: Any) -> bool:
    if get_origin(hint) in (list, Sequence):
        return any(map(_is_content, _schema.union_members(get_args(hint)[0])))
    return isinstance(hint, type) and issubclass(hint, Content)


def _unstructured(value: Any) -> Object:
    if isinstance(value, str | Content):
        return {"content": [block(value)]}
    if isinstance(value, ToolResult):
        return _full(value)
    if value is None:
        return {"content": []}
    if isinstance(value, list | tuple) and all(isinstance(item, str | Content) for item in value):
        return {"content": [block(item) for item in value]}
    return {"content": [block(dumps(value))]}


def _structured(value: object) -> Object:
    """The JSON is repeated as text for clients that read only that."""
    return {"content": [block(dumps(value))], "structuredContent": value}


def _full(result: ToolResult) -> Object:
    return present(
        content=[block(item) for item in result.content],
        structuredContent=result.structured,
        isError=result.is_error or None,
        _meta=result.meta,
    )
