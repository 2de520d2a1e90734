"""HTTP/1.1 as bytes, for libraries that write and parse it themselves."""

import errno
from dataclasses import dataclass
from http import HTTPStatus

from ..bindings import http
from ..transfers import Transfer, TransferError

_REASONS = {status.value: status.phrase for status in HTTPStatus}


@dataclass
class Request:
    method: str
    url: str
    headers: list[tuple[str, str]]
    body: bytes

    def send(self, timeout: float | None) -> Transfer:
        return Transfer(self.method, self.url, self.headers, self.body, timeout)


def origin(scheme: str, host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host and not host.startswith("[") else host.encode("idna").decode()
    return f"{scheme}://{name}" if port in (None, {"http": 80, "https": 443}[scheme]) else f"{scheme}://{name}:{port}"


class RequestParser:
    """Collects what a library writes to its connection."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._unread = bytearray()
        self._request: Request | None = None
        # None for a body in chunks.
        self._length: int | None = 0
        self._chunks: list[bytearray] = []

    def feed(self, data: bytes) -> Request | None:
        """Returns a request once all of it has been written."""
        self._unread += data
        request = self._request = self._request or self._head()
        if request is None or (body := self._body()) is None:
            return None
        request.body, self._request = body, None
        return request

    def _head(self) -> Request | None:
        if (end := self._unread.find(b"\r\n\r\n")) < 0:
            return None
        first, *lines = self._take(end + 4)[:end].decode("latin-1").split("\r\n")
        method, target, _ = first.split(" ")
        headers = [(name, value.strip(" \t")) for name, _, value in (line.partition(":") for line in lines)]
        named = {name.lower(): value for name, value in headers}
        chunked = "chunked" in named.get("transfer-encoding", "").lower()
        self._length = None if chunked else int(named.get("content-length", 0))
        # A request that was meant for a proxy has the whole URL.
        return Request(method, self._origin + target if target.startswith("/") else target, headers, b"")

    def _body(self) -> bytes | None:
        if self._length is not None:
            return bytes(self._take(self._length)) if len(self._unread) >= self._length else None
        while (end := self._unread.find(b"\r\n")) >= 0:
            size = int(self._unread[:end].partition(b";")[0], 16)
            if len(self._unread) < end + size + 4:
                break
            self._chunks.append(self._take(end + size + 4)[end + 2 : -2])
            if size == 0:
                body, self._chunks = b"".join(self._chunks), []
                return body
        return None

    def _take(self, count: int) -> bytearray:
        taken = self._unread[:count]
        del self._unread[:count]
        return taken


class ResponseWriter:
    """A body of unknown length goes in chunks, so that the library can tell its end from a failure."""

    def __init__(self, method: str, head: http.Head) -> None:
        headers = [(name, value) for name, value in head.headers if name != "transfer-encoding"]
        has_body = method != "HEAD" and head.status not in (204, 304)
        self._chunked = has_body and all(name != "content-length" for name, _ in headers)
        if self._chunked:
            headers.append(("transfer-encoding", "chunked"))
        lines = [f"HTTP/1.1 {head.status} {_REASONS.get(head.status, '')}"]
        lines += [f"{name.title()}: {value}" for name, value in headers]
        self.head = "\r\n".join([*lines, "", ""]).encode("latin-1")

    def piece(self, data: bytes) -> bytes:
        """Nothing stands for the end."""
        return b"%x\r\n%b\r\n" % (len(data), data) if self._chunked else data


def os_error(error: TransferError) -> OSError:
    """What a socket would have raised."""
    match error.cause:
        case http.Cause.TIMEOUT:
            return TimeoutError(str(error))
        case http.Cause.DENIED:
            return PermissionError(errno.EACCES, str(error))
        case http.Cause.TLS:
            import ssl

            return ssl.SSLError(errno.EPROTO, str(error))
        case http.Cause.CONNECTION if "refused" in str(error).lower():
            return ConnectionRefusedError(errno.ECONNREFUSED, str(error))
    return ConnectionError(errno.EIO, str(error))
