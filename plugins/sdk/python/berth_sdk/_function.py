"""A handler's signature, read once at build time so that a call only converts its arguments."""

import inspect
import typing
from collections.abc import Callable
from contextlib import suppress
from types import CoroutineType
from typing import Any

from . import _async, _docstring, _schema
from ._context import Context
from ._errors import InvalidParams, ToolError
from ._fits import fits
from ._json import Object, loads

Handler = Callable[[Context, Object], object]


class Function:
    def __init__(self, function: Callable[..., Any], refusal: type[ToolError | InvalidParams] = InvalidParams) -> None:
        self.name = function.__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{self.name}: a handler cannot yield; return one result, and report with ctx.progress")
        _async.prepare(function)
        hints = typing.get_type_hints(function, include_extras=True)
        self.description, descriptions = _docstring.parse(function.__doc__)
        self.returns = hints.get("return", Any)
        self._function = function
        self._refusal = refusal
        self._context: str | None = None
        members = []
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{self.name}: {name} must be a named parameter with a type hint")
            if Context in _schema.union_members(hints[name]):
                self._context = name
            elif parameter.default is parameter.empty:
                members.append(_schema.Member(name, hints[name], required=True))
            else:
                members.append(_schema.Member(name, hints[name], required=False, default=parameter.default))
        self.schema, self._load = _schema.of_members(members, descriptions)

    def call(self, ctx: Context, given: Object) -> Any:
        try:
            arguments = self._load(given)
        except (TypeError, ValueError) as error:
            raise self._refusal(f"invalid arguments: {error}") from None
        if self._context:
            arguments[self._context] = ctx
        result = self._function(**arguments)
        return _async.finish(result) if type(result) is CoroutineType else result

    def call_with_text(self, ctx: Context, given: Object) -> Any:
        """A prompt's arguments and a URI's variables are all text, and the host does not know their types."""
        if missing := [name for name in self.schema.get("required", ()) if name not in given]:
            raise self._refusal(f"invalid arguments: {', '.join(missing)} must be given")
        known = self.schema["properties"]
        return self.call(ctx, {name: _parsed(known[name], value) for name, value in given.items() if name in known})


def _parsed(schema: Object, value: object) -> object:
    if isinstance(value, str) and not fits(schema, value):
        with suppress(ValueError):
            return parsed if fits(schema, parsed := loads(value)) else value
    return value
