"""The blocks of tool results and messages."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from ._json import Object, present


@dataclass
class Content(ABC):
    """One block. `annotations` are MCP's: `audience`, `priority` and `lastModified`."""

    _: KW_ONLY
    annotations: Object | None = None
    meta: Object | None = None

    @abstractmethod
    def _members(self) -> Object: ...

    def block(self) -> Object:
        return self._members() | present(annotations=self.annotations, _meta=self.meta)


@dataclass
class Text(Content):
    text: str

    def _members(self) -> Object:
        return {"type": "text", "text": self.text}


@dataclass
class Image(Content):
    data: bytes
    mime_type: str

    def _members(self) -> Object:
        return {"type": "image", "data": self.data, "mimeType": self.mime_type}


@dataclass
class Audio(Content):
    data: bytes
    mime_type: str

    def _members(self) -> Object:
        return {"type": "audio", "data": self.data, "mimeType": self.mime_type}


@dataclass
class ResourceLink(Content):
    """A resource that the client may read if it wants to."""

    uri: str
    name: str
    mime_type: str | None = None

    def _members(self) -> Object:
        return present(type="resource_link", uri=self.uri, name=self.name, mimeType=self.mime_type)


@dataclass
class ResourceContents(Content):
    """The text or bytes of a resource: what reading it gives, or a block that embeds it."""

    uri: str
    body: str | bytes
    mime_type: str | None = None

    def contents(self, default_mime_type: str | None = None) -> Object:
        body = {"text" if isinstance(self.body, str) else "blob": self.body}
        return present(uri=self.uri, mimeType=self.mime_type or default_mime_type, **body, _meta=self.meta)

    def _members(self) -> Object:
        return {"type": "resource", "resource": self.contents()}


@dataclass
class Message:
    """One turn of a prompt or of a sampling request."""

    content: str | Content
    role: Literal["user", "assistant"] = "user"


def block(content: str | Content) -> Object:
    return {"type": "text", "text": content} if isinstance(content, str) else content.block()


def turns(messages: str | list[Message]) -> list[Object]:
    """Plain text is one message from the user."""
    listed = [Message(messages)] if isinstance(messages, str) else messages
    return [{"role": message.role, "content": block(message.content)} for message in listed]
