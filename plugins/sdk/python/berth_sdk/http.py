"""A blocking HTTP client. It reaches the plugin's `allowed_hosts`, follows redirects and decompresses bodies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote, urlencode, urlsplit

from berth_runtime.bindings import Err
from berth_runtime.bindings import http as _host
from berth_runtime.transfers import millis

from ._errors import ToolError
from ._host import require_call
from ._json import dumps, loads, well_formed


class HttpError(ToolError):
    """The request got no response, or `raise_for_status` found a status outside 2xx."""


class Timeout(HttpError):
    """The server was silent for longer than `timeout`."""


@dataclass
class Response:
    """Header names are in lower case, and the values of a repeated one are joined with commas.

    `url` is where the last redirect led.
    """

    status: int
    headers: dict[str, str]
    content: bytes
    url: str = ""

    @property
    def text(self) -> str:
        """The body in the charset that its `Content-Type` names, or else in UTF-8."""
        named = re.search(r"""charset=["']?([\w.:-]+)""", self.headers.get("content-type", ""), re.IGNORECASE)
        try:
            text = self.content.decode(named[1] if named else "utf-8", errors="replace")
        except (LookupError, UnicodeError):
            text = self.content.decode(errors="replace")
        return text.removeprefix("\ufeff")

    def json(self) -> Any:
        return loads(self.text)

    def raise_for_status(self) -> Self:
        if not 200 <= self.status < 300:
            raise HttpError(f"HTTP {self.status}: {self.text[:500]}")
        return self


class Options(TypedDict, total=False):
    """`timeout` limits, in seconds, the wait for the response and for each piece of its body."""

    params: Mapping[str, object]
    headers: Mapping[str, str]
    content: str | bytes
    json: object
    timeout: float | None
    follow_redirects: bool


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole response, whatever its status."""
    require_call("http")
    parts = urlsplit(well_formed(url))
    if parts.scheme not in ("http", "https"):
        raise HttpError(f"{url} is not an http or https URL")
    added = urlencode(options.get("params", {}), doseq=True, errors="replace")
    query = "&".join(filter(None, [parts.query, added]))
    target = quote((parts.path or "/") + (query and f"?{query}"), safe="%/?:@!$&'()*+,;=")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    content = options.get("content", b"")
    if "json" in options:
        content = dumps(options["json"])
        headers.setdefault("content-type", "application/json")
    outgoing = _host.Request(
        method=method.upper(),
        url=f"{parts.scheme}://{parts.netloc}{target}",
        headers=[(well_formed(name), _utf8(value).decode("latin-1")) for name, value in headers.items()],
        body=_utf8(content) if isinstance(content, str) else bytes(content),
        follow_redirects=options.get("follow_redirects", True),
        decompress=True,
        timeout_ms=millis(options.get("timeout")),
    )
    try:
        response = _host.send(outgoing)
    except Err as error:
        kind = Timeout if error.value.cause is _host.Cause.TIMEOUT else HttpError
        raise kind(f"HTTP request failed: {error.value.message}") from None
    return Response(response.head.status, _joined(response.head.headers), response.body, response.head.url)


def _utf8(text: str) -> bytes:
    return well_formed(text).encode()


def _joined(headers: list[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, raw in headers:
        value = raw.encode("latin-1").decode(errors="replace")
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined
