"""The default transports of httpx and httpx2."""

from collections.abc import AsyncIterator, Iterator
from types import SimpleNamespace
from typing import Any

from ..bindings import http
from ..system import nothing
from ..transfers import Transfer, TransferError
from . import replace

_BEFORE_HEAD = {
    http.Cause.INVALID: "LocalProtocolError",
    http.Cause.TIMEOUT: "ReadTimeout",
    http.Cause.TOO_LARGE: "RemoteProtocolError",
}
_IN_BODY = {http.Cause.TIMEOUT: "ReadTimeout", http.Cause.CONNECTION: "RemoteProtocolError"}


def _init(transport: Any, *args: object, **kwargs: object) -> None:
    # Subclasses tune it.
    transport._pool = SimpleNamespace()


def _enter(transport: object) -> object:
    return transport


async def _aenter(transport: object) -> object:
    return transport


async def _anothing(*args: object) -> None:
    return None


def adapt(httpx: Any) -> None:
    def failure(error: TransferError, names: dict[http.Cause, str], otherwise: str) -> Any:
        return getattr(httpx, names.get(error.cause, otherwise))(str(error))

    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, transfer: Transfer) -> None:
            self._transfer = transfer

        def __iter__(self) -> Iterator[bytes]:
            try:
                yield from iter(self._transfer.read, b"")
            except TransferError as error:
                raise failure(error, _IN_BODY, "ReadError") from None

        async def __aiter__(self) -> AsyncIterator[bytes]:
            try:
                while piece := await self._transfer.aread():
                    yield piece
            except TransferError as error:
                raise failure(error, _IN_BODY, "ReadError") from None

        def close(self) -> None:
            self._transfer.close()

        async def aclose(self) -> None:
            self._transfer.close()

        __del__ = close

    def begin(request: Any, content: bytes) -> Transfer:
        url = request.url
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol(f"the URL {url} must begin with 'http://' or 'https://'")
        address = f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}"
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in request.headers.raw]
        return Transfer(request.method, address, headers, content, request.extensions.get("timeout", {}).get("read"))

    def response(head: http.Head, body: Body) -> Any:
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in head.headers]
        return httpx.Response(head.status, headers=headers, stream=body, extensions={"http_version": b"HTTP/1.1"})

    def handle_request(transport: object, request: Any) -> Any:
        try:
            transfer = begin(request, b"".join(request.stream))
            return response(transfer.read_head(), Body(transfer))
        except TransferError as error:
            raise failure(error, _BEFORE_HEAD, "ConnectError") from None

    async def handle_async_request(transport: object, request: Any) -> Any:
        try:
            transfer = begin(request, b"".join([piece async for piece in request.stream]))
            try:
                return response(await transfer.aread_head(), Body(transfer))
            except BaseException:
                transfer.close()
                raise
        except TransferError as error:
            raise failure(error, _BEFORE_HEAD, "ConnectError") from None

    replace(httpx.HTTPTransport, __init__=_init, handle_request=handle_request)
    replace(httpx.HTTPTransport, __enter__=_enter, __exit__=nothing, close=nothing)
    replace(httpx.AsyncHTTPTransport, __init__=_init, handle_async_request=handle_async_request)
    replace(httpx.AsyncHTTPTransport, __aenter__=_aenter, __aexit__=_anothing, aclose=_anothing)
