"""What a plugin declared: the source of its manifest, and of the handler for each step."""

from collections.abc import Callable, Iterable

from . import _prompts
from ._context import Context
from ._errors import InvalidParams, ResourceNotFound
from ._function import Handler
from ._json import Object
from ._template import Template


class Registry:
    def __init__(self) -> None:
        self.settings: Object = {}
        self.templates: list[tuple[Template, Handler]] = []
        self._handlers: dict[tuple[str, str], Handler] = {}
        self._lists: dict[str, list[Callable[[], Iterable[object]]]] = {}

    def route(self, method: str, name: str, handler: Handler) -> None:
        if self._handlers.setdefault((method, name), handler) is not handler:
            raise ValueError(f"{method} {name} is declared twice")

    def offer(self, kind: str, definition: object, enabled: Callable[[], bool] | None = None) -> None:
        self.offer_many(kind, lambda: [definition] if enabled is None or enabled() else [])

    def offer_many(self, kind: str, definitions: Callable[[], Iterable[object]]) -> None:
        self._lists.setdefault(kind, []).append(definitions)

    def manifest(self) -> Object:
        lists = {kind: [item for source in sources for item in source()] for kind, sources in self._lists.items()}
        return self.settings | lists

    def find(self, method: str, name: str) -> Handler:
        # A filter takes every name.
        if handler := self._handlers.get((method, name)) or self._handlers.get((method, "")):
            return handler
        if method == "completion/complete":
            return lambda _ctx, _params: _prompts.suggestions(())
        if method != "resources/read":
            raise InvalidParams(f"{method} {name} is not declared")
        return self._read_by_template

    def _read_by_template(self, ctx: Context, given: Object) -> object:
        candidates = [(template, read) for template, read in self.templates if given.keys() <= template.names]
        if given and len(candidates) == 1:
            return candidates[0][1](ctx, given)
        matches = [(template.variables(ctx.name), read) for template, read in candidates]
        # The one that the host chose is the first to give the same variables.
        for variables, read in sorted(matches, key=lambda match: bool(given) and match[0] != given):
            if variables is not None:
                return read(ctx, given or variables)
        raise ResourceNotFound(ctx.name)
