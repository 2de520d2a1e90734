"""Enough of JSON Schema to tell a union's members apart and to check a form. The host validates the rest."""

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


def fits(schema: Object, value: Any) -> bool:
    kind = kind_of(value)
    wanted = "object" if "$ref" in schema else schema.get("type", kind)
    if wanted != kind and (wanted, kind) != ("number", "integer"):
        return False
    if "enum" in schema and value not in schema["enum"]:
        return False
    if "anyOf" in schema and not any(fits(member, value) for member in schema["anyOf"]):
        return False
    if kind in _BOUNDS:
        size = len(value) if kind in ("string", "array") else value
        least, most = _BOUNDS[kind]
        if not schema.get(least, size) <= size <= schema.get(most, size):
            return False
    if kind == "array":
        return all(fits(schema.get("items") or {}, item) for item in value)
    if kind == "object":
        known, others = schema.get("properties", {}), schema.get("additionalProperties", {})
        has_required = all(name in value for name in schema.get("required", ()))
        return has_required and all(fits(known.get(name, others), member) for name, member in value.items())
    return True
