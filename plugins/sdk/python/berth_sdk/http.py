"""A blocking HTTP client. It reaches the plugin's `allowed_hosts` and does not follow redirects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote, urlencode, urlsplit

from . import _wasi_http
from ._errors import ToolError
from ._json import dumps, loads


class HttpError(ToolError):
    """The request got no response, or `raise_for_status` found a status outside 2xx."""


@dataclass
class Response:
    """Header names are in lower case, and the values of a repeated one are joined with commas."""

    status: int
    headers: dict[str, str]
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def json(self) -> Any:
        return loads(self.text)

    def raise_for_status(self) -> Self:
        if not 200 <= self.status < 300:
            raise HttpError(f"HTTP {self.status}: {self.text[:500]}")
        return self


class Options(TypedDict, total=False):
    """`timeout` limits, in seconds, each of the waits for the connection, the response and its next chunk."""

    params: Mapping[str, object]
    headers: Mapping[str, str]
    content: str | bytes
    json: object
    timeout: float


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole response, whatever its status."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise HttpError(f"{url} is not an http or https URL")
    query = "&".join(filter(None, [parts.query, urlencode(options.get("params", {}), doseq=True)]))
    target = quote((parts.path or "/") + (query and f"?{query}"), safe="%/?:@!$&'()*+,;=")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    content = options.get("content", b"")
    if "json" in options:
        content = dumps(options["json"])
        headers.setdefault("content-type", "application/json")
    body = content.encode() if isinstance(content, str) else content
    # Without a length the body is chunked, which some servers refuse.
    if body:
        headers.setdefault("content-length", str(len(body)))
    try:
        exchange = _wasi_http.Exchange(method.upper(), parts.scheme, parts.netloc, target, headers)
        return Response(*exchange.send(body, options.get("timeout")))
    except ConnectionError as error:
        raise HttpError(f"HTTP request failed: {error}") from None
