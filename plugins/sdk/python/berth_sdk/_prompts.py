"""Prompts, and the completion of their arguments."""

from collections.abc import Iterable
from dataclasses import dataclass

from ._content import Message, turns
from ._json import Object, present

# The most that MCP allows in one answer.
_MAX_VALUES = 100


@dataclass
class PromptResult:
    messages: list[Message]
    description: str | None = None


@dataclass
class Completion:
    """An argument that the user is typing: its name, its text so far, and the arguments already filled in."""

    argument: str
    value: str
    filled: dict[str, str]


def arguments(schema: Object) -> list[Object]:
    required = schema.get("required", ())
    return [
        present(name=name, title=field.get("title"), description=field.get("description"), required=name in required)
        for name, field in schema["properties"].items()
    ]


def result(value: str | list[Message] | PromptResult) -> Object:
    if isinstance(value, PromptResult):
        return present(description=value.description, messages=turns(value.messages))
    return {"messages": turns(value)}


def completion(params: Object) -> Completion:
    filled = (params.get("context") or {}).get("arguments") or {}
    return Completion(params["argument"]["name"], params["argument"]["value"], filled)


def suggestions(values: Iterable[str]) -> Object:
    found = list(values)
    return {"completion": {"values": found[:_MAX_VALUES], "total": len(found), "hasMore": len(found) > _MAX_VALUES}}
