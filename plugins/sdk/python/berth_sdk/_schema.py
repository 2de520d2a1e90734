"""From a type hint to its JSON Schema, and to the function that makes such a value from JSON."""

import dataclasses
import typing
from base64 import b64decode
from collections import abc
from collections.abc import Callable
from datetime import date, datetime, time
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required, Union, get_args, get_origin
from uuid import UUID

from . import _docstring, _pydantic
from ._fits import fits, kind_of
from ._json import Object, dumps, loads, present

Load = Callable[[Any], Any]
NO_DEFAULT: Any = dataclasses.MISSING


class Field:
    """JSON Schema keywords for a value: `Annotated[int, Field(minimum=1)]`. A plain string is a description."""

    def __init__(self, description: str | None = None, **keywords: object) -> None:
        self.keywords = keywords if description is None else {"description": description, **keywords}

    def __get_pydantic_json_schema__(self, core_schema: object, derive: Callable[[object], Object]) -> Object:
        return derive(core_schema) | self.keywords


class Shape(NamedTuple):
    schema: Object
    load: Load


class Member(NamedTuple):
    """A parameter of a function or a field of a class."""

    name: str
    hint: Any
    required: bool
    default: Any = NO_DEFAULT


def same(value: Any) -> Any:
    return value


_SIMPLE: dict[Any, Shape] = {
    Any: Shape({}, same),
    object: Shape({}, same),
    NoneType: Shape({"type": "null"}, same),
    None: Shape({"type": "null"}, same),
    str: Shape({"type": "string"}, same),
    bool: Shape({"type": "boolean"}, same),
    int: Shape({"type": "integer"}, int),
    float: Shape({"type": "number"}, float),
    bytes: Shape({"type": "string", "contentEncoding": "base64"}, lambda text: b64decode(text, validate=True)),
    datetime: Shape({"type": "string", "format": "date-time"}, datetime.fromisoformat),
    date: Shape({"type": "string", "format": "date"}, date.fromisoformat),
    time: Shape({"type": "string", "format": "time"}, time.fromisoformat),
    UUID: Shape({"type": "string", "format": "uuid"}, UUID),
}
_SEQUENCES: dict[Any, type] = {list: list, abc.Sequence: list, set: set, abc.Set: set, frozenset: frozenset}


def unalias(hint: Any) -> Any:
    """Looks through `type X = ...` and `NewType`."""
    if type(hint).__name__ == "TypeAliasType":
        return unalias(hint.__value__)
    return unalias(hint.__supertype__) if isinstance(hint, typing.NewType) else hint


def union_members(hint: Any) -> tuple[Any, ...]:
    hint = unalias(hint)
    if get_origin(hint) not in (Union, UnionType):
        return (hint,)
    return tuple(member for part in get_args(hint) for member in union_members(part))


def of_type(hint: Any, mode: _pydantic.Mode = "validation") -> Shape:
    deriver = _Deriver(mode)
    return deriver.finish(deriver.shape(hint))


def of_members(members: list[Member], descriptions: dict[str, str]) -> Shape:
    """An object that loads as keyword arguments."""
    deriver = _Deriver("validation")
    return deriver.finish(deriver.members(members, descriptions))


class _Deriver:
    """Inlines every type, since many clients do not follow `$ref`, unless it contains itself."""

    def __init__(self, mode: _pydantic.Mode) -> None:
        self._mode = mode
        self._definitions: Object = {}
        self._open: set[type] = set()
        self._recursive: dict[type, str] = {}
        self._done: dict[type, Shape] = {}

    def finish(self, shape: Shape) -> Shape:
        definitions = {name: self._done[cls].schema for cls, name in self._recursive.items()} | self._definitions
        return Shape(shape.schema | {"$defs": definitions}, shape.load) if definitions else shape

    def shape(self, hint: Any) -> Shape:
        hint = unalias(hint)
        origin, args = get_origin(hint) or hint, get_args(hint)
        if origin not in (Required, NotRequired) and _pydantic.is_needed(hint):
            return self._by_pydantic(hint)
        if origin in _SIMPLE:
            return _SIMPLE[origin]
        if origin in (Annotated, Required, NotRequired):
            schema, load = self.shape(args[0])
            for note in args[1:]:
                field = Field(note) if isinstance(note, str) else note
                schema = schema | field.keywords if isinstance(field, Field) else schema
            return Shape(schema, load)
        if origin in (Union, UnionType):
            return _union([self.shape(member) for member in union_members(hint)])
        if origin is Literal:
            return _choice(args)
        if origin is tuple and args and args[-1] is not ...:
            return _tuple([self.shape(item) for item in args])
        if origin is tuple or origin in _SEQUENCES:
            return _array(_SEQUENCES.get(origin, tuple), self.shape(args[0] if args else Any))
        if origin in (dict, abc.Mapping) and (not args or unalias(args[0]) is str):
            return _mapping(self.shape(args[1] if args else Any))
        if isinstance(hint, type) and issubclass(hint, Enum):
            return _choice(tuple(hint))
        if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or typing.is_typeddict(hint)):
            return self._record(hint)
        if _pydantic.is_loaded():
            return self._by_pydantic(hint)
        raise TypeError(f"{hint!r} has no JSON Schema; use a dataclass, a TypedDict, a JSON type or pydantic")

    def members(self, members: list[Member], descriptions: dict[str, str]) -> Shape:
        properties: Object = {}
        required: list[str] = []
        loaders: dict[str, tuple[str, Load]] = {}
        # The defaults that are in a pydantic `Field`, where Python would not find them.
        fields: Object = {}
        for name, hint, is_required, default in members:
            key = name
            if field := _pydantic.field_in(hint, default):
                hint = _pydantic.without_name_or_default(field)
                # Only a parameter has an alias: a dataclass is written out by its own names.
                key = name if self._open else field.alias or name
                if not field.is_required():
                    fields[name], is_required = field, False
                    default = NO_DEFAULT if field.default_factory else field.default
                elif isinstance(default, type(field)):
                    is_required, default = True, NO_DEFAULT
            try:
                schema, load = self.shape(hint)
            except TypeError as error:
                raise TypeError(f"{name}: {error}") from None
            loaders[key] = name, load
            properties[key] = schema | ({"description": descriptions[name]} if name in descriptions else {})
            if default is not NO_DEFAULT and default is not None:
                properties[key]["default"] = loads(dumps(default))
            if is_required:
                required.append(key)
        schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        return Shape(schema, _keywords(loaders, fields))

    def _by_pydantic(self, hint: Any) -> Shape:
        names: dict[str, str] = {}

        def define(name: str, schema: Callable[[], Object]) -> str:
            if name not in names:
                names[name] = f"{name}_{len(self._definitions) + 1}"
                self._definitions[names[name]] = {}
                self._definitions[names[name]] = schema()
            return f"#/$defs/{names[name]}"

        adapted = _pydantic.Type(hint)
        notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        description = next((note for note in notes if isinstance(note, str)), None)
        return Shape(adapted.schema(self._mode, define) | present(description=description), adapted.load)

    def _record(self, cls: type) -> Shape:
        if cls in self._open:
            name = self._recursive.setdefault(cls, f"{cls.__name__}{len(self._recursive) or ''}")
            return Shape({"$ref": f"#/$defs/{name}"}, lambda given: self._done[cls].load(given))
        # A dataclass without a docstring gets its signature as one.
        prose, descriptions = _docstring.parse(None if str(cls.__doc__).startswith(f"{cls.__name__}(") else cls.__doc__)
        self._open.add(cls)
        schema, load = self.members(_fields(cls), descriptions)
        self._open.remove(cls)
        derived = [field.name for field in getattr(cls, "__dataclass_fields__", {}).values() if not field.init]
        self._done[cls] = Shape(
            schema | ({"description": prose} if prose else {}),
            lambda given: cls(**{name: value for name, value in load(given).items() if name not in derived}),
        )
        return self._done[cls]


def _keywords(loaders: dict[str, tuple[str, Load]], fields: Object) -> Load:
    def load_all(given: Object) -> Object:
        loaded = {}
        for key, value in given.items():
            if key in loaders:
                name, load = loaders[key]
                try:
                    loaded[name] = load(value)
                except (TypeError, ValueError) as error:
                    raise ValueError(f"{key}: {error}") from None
        for name in fields:
            if name not in loaded:
                loaded[name] = fields[name].get_default(call_default_factory=True)
        return loaded

    return load_all


def _fields(cls: Any) -> list[Member]:
    hints = typing.get_type_hints(cls, include_extras=True)
    if dataclasses.is_dataclass(cls):
        return [
            Member(f.name, hints[f.name], f.init and f.default is f.default_factory is NO_DEFAULT, f.default)
            for f in dataclasses.fields(cls)
        ]
    # __required_keys__ misses the markers of annotations that are strings.
    marked: dict[Any, bool] = {Required: True, NotRequired: False}
    return [
        Member(key, hint, marked.get(get_origin(hint), key in cls.__required_keys__)) for key, hint in hints.items()
    ]


def _choice(options: tuple[Any, ...]) -> Shape:
    values = loads(dumps(options))
    kinds = {kind_of(value) for value in values}
    schema = {"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}
    return Shape(schema, lambda value: options[values.index(value)])


def _union(members: list[Shape]) -> Shape:
    def load(value: Any) -> Any:
        for member in members:
            if fits(member.schema, value):
                return member.load(value)
        raise ValueError(f"{value!r} fits no member of the union")

    return Shape({"anyOf": [member.schema for member in members]}, load)


def _array(cls: type, item: Shape) -> Shape:
    schema = {"type": "array", "items": item.schema} | ({"uniqueItems": True} if cls in (set, frozenset) else {})
    return Shape(schema, lambda values: cls(map(item.load, values)))


def _tuple(items: list[Shape]) -> Shape:
    size = {"minItems": len(items), "maxItems": len(items)}
    return Shape(
        {"type": "array", "prefixItems": [item.schema for item in items], **size},
        lambda values: tuple(item.load(value) for item, value in zip(items, values, strict=True)),
    )


def _mapping(item: Shape) -> Shape:
    schema = {"type": "object", "additionalProperties": item.schema}
    return Shape(schema, lambda values: {key: item.load(value) for key, value in values.items()})
