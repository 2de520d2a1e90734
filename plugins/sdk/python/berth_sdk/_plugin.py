"""The decorators that declare what a plugin offers."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack

from . import _prompts, _resources, _tools
from ._async import blocking
from ._context import Context
from ._errors import ToolError
from ._function import Function
from ._json import Object, present
from ._registry import Registry
from ._template import Template

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
# Every function that a plugin gives may be `async`.
Eventually: TypeAlias = T | Awaitable[T]
Enabled = Callable[[], Eventually[bool]]
Suggest = TypeVar("Suggest", bound=Callable[[Context, _prompts.Completion], Eventually[Iterable[str]]])
Filter = TypeVar("Filter", bound=Callable[[Context, str, Object], Eventually[Object | None]])


class Entry(TypedDict, total=False):
    """Options of every tool, prompt and resource.

    Attributes:
        name: Replaces the function's name.
        title: The name shown to people.
        description: Replaces the docstring.
        icons: MCP `Icon` objects.
        meta: The definition's `_meta`.
        fields: Any other members of the MCP definition, or replacements, such as `inputSchema`.
    """

    name: str
    title: str
    description: str
    icons: list[Object]
    meta: Object
    fields: Object


def _definition(function: Function, entry: Entry, **members: object) -> Object:
    return present(
        name=entry.get("name", function.name),
        title=entry.get("title"),
        description=entry.get("description", function.description),
        icons=entry.get("icons"),
        _meta=entry.get("meta"),
        **members,
    ) | entry.get("fields", {})


class Plugin:
    """What a plugin offers. `instructions` tell the model how to use it."""

    def __init__(self, instructions: str | None = None) -> None:
        self.registry = Registry()
        self.registry.settings |= present(instructions=instructions)

    def tool(
        self,
        *,
        read_only: bool | None = None,
        idempotent: bool | None = None,
        destructive: bool | None = None,
        open_world: bool | None = None,
        task: Literal["forbidden", "optional", "required"] | None = None,
        enabled: Enabled | None = None,
        **entry: Unpack[Entry],
    ) -> Callable[[F], F]:
        """Declares a tool. It returns text, `Content`, a list of those, a `ToolResult`, or data with a schema.

        Args:
            read_only: It changes nothing.
            idempotent: Repeating a call has no further effect, so a step may run again after a crash.
            destructive: Whether it may delete or overwrite. Clients assume that it may.
            open_world: Whether it reaches outside systems. Clients assume that it does.
            task: Whether its calls may become tasks.
            enabled: Whether to offer it; asked again after `catalog_changed()` and a change of settings.
        """
        hints = present(
            readOnlyHint=read_only, idempotentHint=idempotent, destructiveHint=destructive, openWorldHint=open_world
        )

        def declare(handler: F) -> F:
            # A model can correct its arguments, but only if it gets to see the error.
            function = Function(handler, refusal=ToolError)
            output_schema, result = _tools.output(function.returns)
            tool = _definition(
                function,
                entry,
                inputSchema=function.schema,
                outputSchema=output_schema,
                annotations=hints or None,
                execution=task and {"taskSupport": task},
            )
            self.registry.route("tools/call", tool["name"], lambda ctx, given: result(function.call(ctx, given)))
            self.registry.offer("tools", tool, enabled and blocking(enabled))
            return handler

        return declare

    def prompt(self, *, enabled: Enabled | None = None, **entry: Unpack[Entry]) -> Callable[[F], F]:
        """Declares a prompt. It returns text, a list of `Message`s or a `PromptResult`."""

        def declare(handler: F) -> F:
            function = Function(handler)
            prompt = _definition(function, entry, arguments=_prompts.arguments(function.schema))
            self.registry.route(
                "prompts/get", prompt["name"], lambda c, given: _prompts.result(function.call_with_text(c, given))
            )
            self.registry.offer("prompts", prompt, enabled and blocking(enabled))
            return handler

        return declare

    def resource(
        self,
        uri: str,
        mime_type: str = "text/plain",
        *,
        listed: Callable[[], Eventually[Iterable[_resources.Resource]]] | None = None,
        **entry: Unpack[Entry],
    ) -> Callable[[F], F]:
        """Declares a resource. It returns text, bytes, `ResourceContents` or a `ResourceResult`.

        Args:
            uri: A URI, or an RFC 6570 template like `note://{name}`, whose variables become arguments. An
                exploded one, as in `{/path*}`, is a list. One that a URI may leave out needs a default.
            listed: The template's resources to list; asked again after `catalog_changed()`.
        """

        def list_items() -> Iterable[Object]:
            resources: Iterable[_resources.Resource] = blocking(listed)() if listed else ()
            return [present(**vars(resource), mimeType=mime_type) for resource in resources]

        def declare(handler: F) -> F:
            function = Function(handler)

            def read(ctx: Context, variables: Object) -> Object:
                return _resources.result(function.call_with_text(ctx, variables), ctx.name, mime_type)

            if "{" in uri:
                self.registry.templates.append((Template(uri), read))
                self.registry.offer(
                    "resourceTemplates", _definition(function, entry, uriTemplate=uri, mimeType=mime_type)
                )
                self.registry.offer_many("resources", list_items)
            else:
                self.registry.route("resources/read", uri, read)
                self.registry.offer("resources", _definition(function, entry, uri=uri, mimeType=mime_type))
            return handler

        return declare

    def completion(self, target: str) -> Callable[[Suggest], Suggest]:
        """Suggests arguments for a prompt's name or a URI template. The first 100 values are sent."""

        def declare(suggest: Suggest) -> Suggest:
            values: Callable[..., Iterable[str]] = blocking(suggest)

            def complete(ctx: Context, params: Object) -> Object:
                return _prompts.suggestions(values(ctx, _prompts.completion(params)))

            self.registry.route("completion/complete", target, complete)
            self.registry.settings["completions"] = True
            return suggest

        return declare

    def skill(self, folder: Path, path: str | None = None) -> None:
        """Declares the skill in a folder, which is read at build time.

        `path`, by default the folder's name, ends in the `name` of its SKILL.md.
        """
        self.registry.offer("skills", {"path": path or folder.name, "files": _resources.skill_files(folder)})

    def request_filter(self, check: Filter) -> Filter:
        """`check(ctx, name, arguments)` returns None to pass or new arguments, or raises to refuse."""
        return self._filter("request", "arguments", check)

    def result_filter(self, check: Filter) -> Filter:
        """`check(ctx, name, result)` returns None to pass or a new result, or raises to refuse."""
        return self._filter("result", "result", check)

    def _filter(self, kind: str, member: str, check: Filter) -> Filter:
        decide: Callable[..., object] = blocking(check)
        self.registry.route(f"filter/{kind}", "", lambda ctx, seen: decide(ctx, seen["name"], seen.get(member) or {}))
        self.registry.offer("filters", kind)
        return check
