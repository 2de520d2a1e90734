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

from . import _docstring
from ._fits import fits, kind_of
from ._json import Object, dumps, loads

Load = Callable[[Any], Any]
NO_DEFAULT: Any = dataclasses.MISSING


class Field:
    """JSON Schema keywords for a value: `Annotated[int, Field(minimum=1)]`. A plain string is a description."""

    def __init__(self, description: str | None = None, **keywords: object) -> None:
        self.keywords = keywords if description is None else {"description": description, **keywords}


class Shape(NamedTuple):
    schema: Object
    load: Load


class Member(NamedTuple):
    """A parameter of a function or a field of a class."""

    name: str
    hint: Any
    required: bool
    default: Any = NO_DEFAULT


def _same(value: Any) -> Any:
    return value


_SIMPLE: dict[Any, Shape] = {
    Any: Shape({}, _same),
    object: Shape({}, _same),
    NoneType: Shape({"type": "null"}, _same),
    None: Shape({"type": "null"}, _same),
    str: Shape({"type": "string"}, _same),
    bool: Shape({"type": "boolean"}, _same),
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


def of_type(hint: Any) -> Shape:
    deriver = _Deriver()
    return deriver.finish(deriver.shape(hint))


def of_members(members: list[Member], descriptions: dict[str, str]) -> Shape:
    """An object that loads as keyword arguments."""
    deriver = _Deriver()
    return deriver.finish(deriver.members(members, descriptions))


class _Deriver:
    """Inlines every type, since many clients do not follow `$ref`, unless it contains itself."""

    def __init__(self) -> None:
        self._open: set[type] = set()
        self._recursive: dict[type, str] = {}
        self._done: dict[type, Shape] = {}

    def finish(self, shape: Shape) -> Shape:
        definitions = {name: self._done[cls].schema for cls, name in self._recursive.items()}
        return Shape(shape.schema | {"$defs": definitions}, shape.load) if definitions else shape

    def shape(self, hint: Any) -> Shape:
        hint = unalias(hint)
        origin, args = get_origin(hint) or hint, get_args(hint)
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
        raise TypeError(f"{hint!r} has no JSON Schema; use a dataclass, a TypedDict or a JSON type")

    def members(self, members: list[Member], descriptions: dict[str, str]) -> Shape:
        properties: Object = {}
        loaders: dict[str, Load] = {}
        for name, hint, _, default in members:
            try:
                schema, loaders[name] = self.shape(hint)
            except TypeError as error:
                raise TypeError(f"{name}: {error}") from None
            properties[name] = schema | ({"description": descriptions[name]} if name in descriptions else {})
            if default is not NO_DEFAULT and default is not None:
                properties[name]["default"] = loads(dumps(default))
        required = [member.name for member in members if member.required]
        return Shape(
            {"type": "object", "properties": properties} | ({"required": required} if required else {}),
            lambda given: {name: loaders[name](value) for name, value in given.items() if name in loaders},
        )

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
