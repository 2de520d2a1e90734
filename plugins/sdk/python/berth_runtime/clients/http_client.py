"""`http.client`, and with it `urllib.request`: a connection gets an object that acts as its socket."""

import io
import socket
from collections.abc import Callable
from typing import Any

from ..bindings import http
from ..transfers import Transfer, TransferError
from . import replace, wire


class Socket:
    """Sends each request when its response is asked for, since only then is the read timeout known."""

    def __init__(self, connection: Any, scheme: str, failure: Callable[[TransferError], Exception]) -> None:
        tunnel = connection._tunnel_host
        host, port = (tunnel, connection._tunnel_port) if tunnel else (connection.host, connection.port)
        self._parser = wire.RequestParser(wire.origin(scheme, host, port))
        self._failure = failure
        self._request: wire.Request | None = None
        self.settimeout(connection.timeout)

    def settimeout(self, timeout: object) -> None:
        # Libraries have their own markers for "the default".
        self._timeout = timeout if isinstance(timeout, int | float | None) else socket.getdefaulttimeout()

    def gettimeout(self) -> float | None:
        return self._timeout

    def sendall(self, data: bytes) -> None:
        self._request = self._parser.feed(memoryview(data).tobytes()) or self._request

    def makefile(self, *args: object, **kwargs: object) -> io.BufferedReader:
        request, self._request = self._request, None
        if request is None:
            return io.BufferedReader(_Failed(ConnectionError("the request's body is shorter than its Content-Length")))
        try:
            transfer = request.send(self._timeout)
            writer = wire.ResponseWriter(request.method, transfer.read_head())
        except TransferError as error:
            # http.client cannot clean up a response whose `makefile` raises.
            failure = wire.os_error if error.cause is http.Cause.TIMEOUT else self._failure
            return io.BufferedReader(_Failed(failure(error)))
        return io.BufferedReader(_Response(transfer, writer))

    def setsockopt(self, *args: object) -> None: ...

    def close(self) -> None:
        """A response outlives its socket, and ends its own transfer."""


class _EagerSocket(Socket):
    """Sends at once, because urllib expects a failure to connect while it writes."""

    _response: io.BufferedReader | None = None

    def sendall(self, data: bytes) -> None:
        super().sendall(data)
        if self._request:
            response = super().makefile()
            if isinstance(response.raw, _Failed) and not isinstance(response.raw.error, TimeoutError):
                raise response.raw.error
            self._response = response

    def makefile(self, *args: object, **kwargs: object) -> io.BufferedReader:
        response, self._response = self._response, None
        return response or super().makefile()


class _Response(io.RawIOBase):
    def __init__(self, transfer: Transfer, writer: wire.ResponseWriter) -> None:
        self._transfer = transfer
        self._writer = writer
        self._unread = memoryview(writer.head)
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread and not self._ended:
            try:
                piece = self._transfer.read()
            except TransferError as error:
                raise wire.os_error(error) from None
            self._ended = not piece
            self._unread = memoryview(self._writer.piece(piece))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def close(self) -> None:
        self._transfer.close()
        super().close()


class _Failed(io.RawIOBase):
    def __init__(self, error: Exception) -> None:
        self.error = error

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        raise self.error


def _connect(connection: Any) -> None:
    connection.sock = _EagerSocket(connection, "https" if connection.default_port == 443 else "http", wire.os_error)


def adapt(client: Any) -> None:
    replace(client.HTTPConnection, connect=_connect)
    replace(client.HTTPSConnection, connect=_connect)


def adapt_httplib2(httplib2: Any) -> None:
    """Google's API clients use it."""
    replace(httplib2.HTTPConnectionWithTimeout, connect=_connect)
    replace(httplib2.HTTPSConnectionWithTimeout, connect=_connect)
