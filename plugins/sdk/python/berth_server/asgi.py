"""Sends HTTP requests to an ASGI app, in memory."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

Message = dict[str, Any]
App = Callable[[Message, Callable[[], Awaitable[Message]], Callable[[Message], Awaitable[None]]], Awaitable[None]]

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
HOST = "127.0.0.1"


@dataclass
class Response:
    """`on_event` gets the name and the data of each server-sent event. Any other body is kept."""

    on_event: Callable[[str, str], None]
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    async def take(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.headers = {name.decode().lower(): value.decode("latin-1") for name, value in message["headers"]}
            return
        self.body += message.get("body", b"")
        if self.headers.get("content-type", "").startswith("text/event-stream"):
            *events, self.body = _EVENT_END.split(self.body)
            for event in events:
                self._take_event(event)

    def _take_event(self, event: bytes) -> None:
        fields = [line.decode().partition(":") for line in event.splitlines()]
        names = [value.strip() for key, _, value in fields if key == "event"]
        if data := "\n".join(value.removeprefix(" ") for key, _, value in fields if key == "data"):
            self.on_event(names[-1] if names else "message", data)


@dataclass
class Site:
    app: App
    port: int
    # What the app's lifespan has stored for its requests.
    state: dict[str, object]

    async def request(self, method: str, url: str, headers: dict[str, str], body: bytes, response: Response) -> None:
        """Returns when the app has finished with the request."""
        path, _, query = url.partition("?")
        headers = {"host": f"{HOST}:{self.port}", "content-length": str(len(body)), **headers}
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "method": method,
            "scheme": "http",
            "path": unquote(path),
            "raw_path": path.encode(),
            "root_path": "",
            "query_string": query.encode(),
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            "client": (HOST, 49152),
            "server": (HOST, self.port),
            "state": self.state.copy(),
        }
        unread = [{"type": "http.request", "body": body, "more_body": False}]
        finished = asyncio.Event()

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await finished.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            await response.take(message)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                finished.set()

        await self.app(scope, receive, send)
