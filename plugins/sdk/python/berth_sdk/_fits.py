"""Enough of JSON Schema to tell a union's members apart and to check a form. The host validates the rest."""

from math import inf
from typing import Any

from ._json import Object

_KINDS: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_BOUNDS = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
}


def kind_of(value: object) -> str:
    return "integer" if isinstance(value, float) and value.is_integer() else _KINDS[type(value)]


def fits(schema: Object | bool, value: Any) -> bool:
    if isinstance(schema, bool):
        return schema
    kind = kind_of(value)
    wanted = schema.get("type", "object" if "$ref" in schema else kind)
    allowed = wanted if isinstance(wanted, list) else (wanted,)
    if kind not in allowed and not (kind == "integer" and "number" in allowed):
        return False
    if ("enum" in schema and value not in schema["enum"]) or schema.get("const", value) != value:
        return False
    members = schema.get("anyOf") or schema.get("oneOf")
    if members and not any(fits(member, value) for member in members):
        return False
    if kind in _BOUNDS:
        size = len(value) if kind in ("string", "array") else value
        least, most = _BOUNDS[kind]
        if not schema.get(least, size) <= size <= schema.get(most, size):
            return False
    if kind in ("integer", "number"):
        return bool(schema.get("exclusiveMinimum", -inf) < value < schema.get("exclusiveMaximum", inf))
    if kind == "array":
        return all(fits(schema.get("items") or {}, item) for item in value)
    if kind == "object":
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        has_required = all(name in value for name in schema.get("required", ()))
        return has_required and all(fits(known.get(name, others), member) for name, member in value.items())
    return True
