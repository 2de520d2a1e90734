"""Requests to the client, and their typed answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Literal, TypeVar

from . import _schema
from ._content import Message, turns
from ._errors import InvalidParams, NeedInput
from ._fits import fits
from ._json import Object

T = TypeVar("T")


@dataclass
class Elicited(Generic[T]):
    """What the user did with an elicitation. `content` is the form, if they accepted one."""

    action: Literal["accept", "decline", "cancel"]
    content: T | None = None


@dataclass
class Sampled:
    """The model's reply."""

    content: list[Object]
    model: str
    stop_reason: str | None

    @property
    def text(self) -> str:
        return "".join(block.get("text", "") for block in self.content)


@dataclass
class Root:
    """A directory or file that the client works in."""

    uri: str
    name: str | None


class Questions:
    """A question without an answer ends the step. The handler then runs again from its top, and gets it."""

    def __init__(self, kept: Object, offered: Object) -> None:
        self._kept = kept
        self._offered = offered
        # Tasks that run side by side each raise for their own question, and one round asks them all.
        self._unanswered: Object = {}

    def ask(self, key: str, method: str, params: Object) -> Any:
        """The client's answer to any request. It is kept under `key` for the rest of the call."""
        # The handler may have acted on a kept answer, so the client cannot replace it.
        if key not in self._kept:
            if key not in self._offered:
                self._unanswered[key] = {"method": method, "params": params}
                raise NeedInput({key: self._unanswered[key]})
            self._kept[key] = self._offered[key]
        return self._kept[key]

    def forget(self, key: str) -> None:
        """Drops an answer, so that the next question under `key` goes to the client again."""
        self._kept.pop(key, None)
        self._offered.pop(key, None)

    def gather(self, *questions: Callable[[], Any]) -> list[Any]:
        """Asks several things in one round: `ctx.gather(lambda: ctx.roots("a"), lambda: ctx.sample(...))`."""
        answers = []
        requests: Object = {}
        for question in questions:
            try:
                answers.append(question())
            except NeedInput as need:
                requests |= need.requests
        if requests:
            raise NeedInput(requests)
        return answers

    def elicit(self, key: str, message: str, form: type[T]) -> Elicited[T]:
        """Has the user fill in a dataclass, TypedDict or pydantic model of strings, numbers, booleans and choices."""
        cls: type = form
        schema, load = _form(cls)

        def content(given: object) -> Any:
            if not fits(schema, given):
                raise ValueError("it does not fit the form")
            return load(given)

        # Form is the default mode, and leaving it out is the only way to say so that every revision knows.
        return self._elicit(key, {"message": message, "requestedSchema": schema}, content)

    def elicit_url(self, key: str, message: str, url: str) -> Elicited[None]:
        """Sends the user to a web page, for what must not pass through the client."""
        return self._elicit(key, {"mode": "url", "message": message, "url": url}, lambda _: None)

    def sample(self, key: str, messages: str | list[Message], max_tokens: int, **params: object) -> Sampled:
        """Asks the client's model. `params` are MCP's, such as `systemPrompt` and `temperature`."""

        def read(answer: Object) -> Sampled:
            blocks = answer["content"] if isinstance(answer["content"], list) else [answer["content"]]
            return Sampled(blocks, answer["model"], answer.get("stopReason"))

        request = {"messages": turns(messages), "maxTokens": max_tokens, **params}
        return self._read(key, "sampling/createMessage", request, read)

    def roots(self, key: str) -> list[Root]:
        return self._read(
            key, "roots/list", {}, lambda answer: [Root(r["uri"], r.get("name")) for r in answer["roots"]]
        )

    def _elicit(self, key: str, params: Object, content: Callable[[object], T]) -> Elicited[T]:
        def read(answer: Object) -> Elicited[T]:
            if answer["action"] in ("decline", "cancel"):
                return Elicited(answer["action"])
            if answer["action"] != "accept":
                raise ValueError("its action is unknown")
            return Elicited("accept", content(answer.get("content") or {}))

        return self._read(key, "elicitation/create", params, read)

    def _read(self, key: str, method: str, params: Object, read: Callable[[Object], T]) -> T:
        answer = self.ask(key, method, params)
        try:
            return read(answer)
        except (KeyError, TypeError, ValueError) as error:
            raise InvalidParams(f"invalid answer to {key}: {error}") from None


@cache
def _form(cls: type) -> _schema.Shape:
    schema, load = _schema.of_type(cls)
    fields = {name: _form_field(field) for name, field in schema["properties"].items()}
    return _schema.Shape({"type": "object", "properties": fields, "required": schema.get("required", [])}, load)


def _form_field(field: Object) -> Object:
    """Forms have no null, no `const` and only four formats. `X | None` is shown as `X`."""
    members = [member for member in field.get("anyOf", ()) if member.get("type") != "null"]
    # A field has one type, so of a union such as pydantic's Decimal it gets the first.
    if members and "type" not in field:
        field = members[0] | {keyword: value for keyword, value in field.items() if keyword != "anyOf"}
    shown = {keyword: value for keyword, value in field.items() if value is not None}
    if "const" in shown:
        shown["enum"] = [shown.pop("const")]
    if shown.get("format") not in ("email", "uri", "date", "date-time"):
        shown.pop("format", None)
    return shown
