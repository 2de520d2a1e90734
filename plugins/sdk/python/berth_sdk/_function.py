"""A handler's signature, read once at build time so that a call only converts its arguments."""

import inspect
import typing
from collections.abc import Callable
from typing import Any

from . import _docstring, _schema
from ._context import Context
from ._errors import InvalidParams, ToolError
from ._json import Object

Handler = Callable[[Context, Object], object]


class Function:
    def __init__(self, function: Callable[..., Any], refusal: type[ToolError | InvalidParams] = InvalidParams) -> None:
        self.name = function.__name__
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{self.name}: a handler cannot be async; the host runs calls side by side")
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
            if hints[name] is Context:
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
        return self._function(**arguments)
