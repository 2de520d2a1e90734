"""Answers HTTP requests from a table. Nothing is sent."""

import gzip
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from berth_runtime.bindings import Err, http

from .._json import dumps, loads

_MAX_REDIRECTS = 20


@dataclass
class Request:
    """What the plugin sent. Header names are in lower case."""

    method: str
    url: str
    headers: dict[str, str]
    content: bytes

    @property
    def params(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    def json(self) -> Any:
        return loads(self.content.decode())


@dataclass
class Reply:
    status: int = 200
    content: str | bytes = b""
    json: object = None
    headers: Mapping[str, str] = field(default_factory=dict)


Responder = Reply | OSError | Callable[[Request], Reply]


class Network:
    """Has the functions of the `http` interface."""

    def __init__(self) -> None:
        self.routes: dict[tuple[str, str], list[Responder]] = {}
        self.requests: list[Request] = []
        # What a responder raised, which the plugin must not be able to swallow.
        self.faults: list[Exception] = []
        self._events: list[http.Event] = []
        self._ids = count()

    def send(self, request: http.Request) -> http.Response:
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._once(request)
            status, location = response.head.status, dict(response.head.headers).get("location")
            if not (request.follow_redirects and location and status in (301, 302, 303, 307, 308)):
                return response
            request = _redirected(request, status, urljoin(request.url, location))
        raise Err(http.Error(http.Cause.REDIRECTS, f"more than {_MAX_REDIRECTS} redirects"))

    def start(self, request: http.Request) -> int:
        number = next(self._ids)
        try:
            response = self.send(request)
            self._events.append(http.Event(number, response.head, response.body, True, None))
        except Err as error:
            self._events.append(http.Event(number, None, b"", True, error.value))
        return number

    def wait(self, timeout_ms: int | None) -> list[http.Event]:
        events, self._events = self._events, []
        return events

    def cancel(self, number: int) -> None:
        """Every request has ended by the time it has an id."""

    def _once(self, request: http.Request) -> http.Response:
        sent = {name.lower(): value for name, value in request.headers}
        reply = self._reply(Request(request.method, request.url, sent, request.body))
        headers = {name.lower(): value for name, value in reply.headers.items()}
        content = reply.content
        if reply.json is not None:
            content = dumps(reply.json)
            headers.setdefault("content-type", "application/json")
        body = content.encode() if isinstance(content, str) else content
        if request.decompress and headers.get("content-encoding") == "gzip":
            del headers["content-encoding"]
            body = gzip.decompress(body)
        return http.Response(http.Head(reply.status, request.url, list(headers.items())), body)

    def _reply(self, request: Request) -> Reply:
        self.requests.append(request)
        routes = (self.routes.get((request.method, url)) for url in (request.url, request.url.partition("?")[0]))
        if not (responders := next(filter(None, routes), None)):
            message = f"the test has no reply to {request.method} {request.url}; add one with `host.respond`"
            raise Err(http.Error(http.Cause.DENIED, message))
        responder = responders.pop(0) if len(responders) > 1 else responders[0]
        if isinstance(responder, OSError):
            cause = http.Cause.TIMEOUT if isinstance(responder, TimeoutError) else http.Cause.CONNECTION
            raise Err(http.Error(cause, str(responder) or type(responder).__name__))
        try:
            return responder if isinstance(responder, Reply) else responder(request)
        except Exception as fault:
            self.faults.append(fault)
            raise


def _redirected(request: http.Request, status: int, url: str) -> http.Request:
    if (status == 303 and request.method != "HEAD") or (status in (301, 302) and request.method == "POST"):
        request = replace(request, method="GET", body=b"")
    if urlsplit(url)[:2] != urlsplit(request.url)[:2]:
        kept = [(name, value) for name, value in request.headers if name.lower() not in ("authorization", "cookie")]
        request = replace(request, headers=kept)
    return replace(request, url=url)
