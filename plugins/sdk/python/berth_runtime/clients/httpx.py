"""The default transports of httpx and httpx2."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from ..bindings import http
from ..transfers import Transfer, TransferError
from . import replace

_BEFORE_HEAD = {
    http.Cause.INVALID: "LocalProtocolError",
    http.Cause.TIMEOUT: "ReadTimeout",
    http.Cause.TOO_LARGE: "RemoteProtocolError",
}
_IN_BODY = {http.Cause.TIMEOUT: "ReadTimeout", http.Cause.CONNECTION: "RemoteProtocolError"}


class _NoPool:
    """What a transport opens and closes."""

    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
    def close(self) -> None: ...
    async def __aenter__(self) -> None: ...
    async def __aexit__(self, *exception: object) -> None: ...
    async def aclose(self) -> None: ...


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

    def init(transport: Any, *args: object, **kwargs: object) -> None:
        transport._pool = _NoPool()

    replace(httpx.HTTPTransport, __init__=init, handle_request=handle_request)
    replace(httpx.AsyncHTTPTransport, __init__=init, handle_async_request=handle_async_request)
