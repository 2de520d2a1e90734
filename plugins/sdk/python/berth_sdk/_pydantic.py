"""Schemas and conversions for the hints that need pydantic. It is imported only if the plugin has."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from ._json import Object, dumps

Mode = Literal["validation", "serialization"]

_PACKAGES = ("pydantic", "pydantic_core", "annotated_types")
# Where a schema holds data, or names, in place of keywords.
_DATA = ("const", "default", "enum", "examples")
_NAMED = ("properties", "patternProperties", "dependentSchemas")


def is_loaded() -> bool:
    return "pydantic" in sys.modules


def is_needed(hint: Any) -> bool:
    """Whether the hint has a model, a constraint or one of pydantic's types anywhere in it."""
    if not is_loaded() or get_origin(hint) is Literal:
        return False
    if type(hint).__name__ == "TypeAliasType":
        return False
    cls = hint if isinstance(hint, type) else type(hint)
    if cls.__module__.partition(".")[0] in _PACKAGES:
        return True
    if hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_validator__"):
        return True
    return any(map(is_needed, get_args(hint)))


def field_in(hint: Any, default: Any) -> Any:
    """All that `Field(...)` says of a parameter, as its default or in `Annotated`. None if it has none."""
    if not is_loaded():
        return None
    from pydantic.fields import FieldInfo

    if isinstance(default, FieldInfo):
        return FieldInfo.from_annotated_attribute(hint, default)
    if get_origin(hint) is Annotated and any(isinstance(note, FieldInfo) for note in get_args(hint)):
        return FieldInfo.from_annotation(hint)
    return None


def without_name_or_default(field: Any) -> Any:
    """The field's type with its constraints and notes. pydantic warns of the rest outside a model."""
    from pydantic import Field

    notes = ("title", "description", "examples", "deprecated", "json_schema_extra", "discriminator")
    given = {name: value for name in notes if (value := getattr(field, name, None)) is not None}
    return Annotated[field.annotation, *field.metadata, Field(**given)]


class Type:
    def __init__(self, hint: Any) -> None:
        from pydantic import PydanticUserError, TypeAdapter

        try:
            self._adapter: Any = TypeAdapter(hint)
        except PydanticUserError as error:
            raise TypeError(f"{hint!r} has no JSON Schema: {error.message}") from None

    def schema(self, mode: Mode, define: Callable[[str, Callable[[], Object]], str]) -> Object:
        """Inlines every definition but those that contain themselves, for which `define` gives a reference."""
        schema = self._adapter.json_schema(mode=mode, schema_generator=_generator())
        definitions = schema.pop("$defs", {})

        def inline(node: Any, within: tuple[str, ...]) -> Any:
            if isinstance(node, list):
                return [inline(item, within) for item in node]
            if not isinstance(node, dict):
                return node
            inlined: Object = {}
            for keyword, value in node.items():
                if keyword in _NAMED:
                    inlined[keyword] = {name: inline(member, within) for name, member in value.items()}
                # A discriminator is OpenAPI's, and refers to definitions.
                elif keyword not in ("$ref", "discriminator"):
                    inlined[keyword] = value if keyword in _DATA else inline(value, within)
            if "$ref" not in node:
                return inlined
            name = node["$ref"].rpartition("/")[2]
            if name in within:
                return {"$ref": define(name, lambda: inline(definitions[name], (name,)))} | inlined
            return inline(definitions[name], (*within, name)) | inlined

        return dict(inline(schema, ()))

    def load(self, value: Any) -> Any:
        from pydantic import ValidationError

        # From JSON text, where even a strict field takes a date as a string.
        try:
            try:
                return self._adapter.validate_json(dumps(value))
            except ValidationError as error:
                if all(problem["type"] != "int_type" for problem in error.errors()):
                    raise
                return self._adapter.validate_json(dumps(_whole_numbers(value)))
        except ValidationError as error:
            problems = (": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
            raise ValueError("; ".join(problems)) from None

    def dump(self, value: Any) -> Any:
        return self._adapter.dump_python(value, mode="json", by_alias=True, warnings=False)


def _whole_numbers(value: Any) -> Any:
    """To JSON Schema, 1.0 is an integer."""
    if isinstance(value, dict):
        return {name: _whole_numbers(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@cache
def _generator() -> type:
    from pydantic.json_schema import GenerateJsonSchema

    class WithoutDerivedTitles(GenerateJsonSchema):
        def field_title_should_be_set(self, schema: object) -> bool:
            return False

    return WithoutDerivedTitles
