"""aiohttp's client: its connector gets a transport that carries one request to the host."""

import asyncio
from typing import Any

from ..bindings import http
from ..transfers import Transfer, TransferError
from . import replace, wire


class _Transport(asyncio.Transport):
    def __init__(self, aiohttp: Any, request: Any, protocol: Any) -> None:
        super().__init__()
        url = request.url
        self._aiohttp = aiohttp
        self._key = request.connection_key
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._parser = wire.RequestParser(wire.origin("https" if request.is_ssl() else "http", url.raw_host, url.port))
        self._task: asyncio.Task[None] | None = None
        self._closing = False
        self._reading = asyncio.Event()
        self._reading.set()
        if request.headers.get("Expect", "").lower() == "100-continue":
            self._loop.call_soon(protocol.data_received, b"HTTP/1.1 100 Continue\r\n\r\n")

    def write(self, data: Any) -> None:
        if request := self._parser.feed(bytes(data)):
            self._task = self._loop.create_task(self._exchange(request))

    async def _exchange(self, request: wire.Request) -> None:
        try:
            # aiohttp keeps its own timeouts.
            transfer = request.send(None)
            try:
                await self._relay(request.method, transfer)
            finally:
                transfer.close()
        except TransferError as error:
            self._fail(error)

    async def _relay(self, method: str, transfer: Transfer) -> None:
        writer = wire.ResponseWriter(method, await transfer.aread_head())
        # The connection is not for another request.
        self._protocol.force_close()
        self._protocol.data_received(writer.head)
        while True:
            piece = await transfer.aread()
            await self._reading.wait()
            if data := writer.piece(piece):
                self._protocol.data_received(data)
            if not piece:
                return

    def _fail(self, error: TransferError) -> None:
        if payload := self._protocol._payload:
            payload.set_exception(self._aiohttp.ClientPayloadError(str(error)))
        elif error.cause is http.Cause.TIMEOUT:
            self._protocol.set_exception(self._aiohttp.ServerTimeoutError(str(error)))
        else:
            name = "ClientConnectorSSLError" if error.cause is http.Cause.TLS else "ClientConnectorError"
            self._protocol.set_exception(getattr(self._aiohttp, name)(self._key, wire.os_error(error)))

    def pause_reading(self) -> None:
        self._reading.clear()

    def resume_reading(self) -> None:
        self._reading.set()

    def get_write_buffer_size(self) -> int:
        return 0

    def is_closing(self) -> bool:
        return self._closing

    def close(self) -> None:
        if self._closing:
            return
        self._closing = True
        if self._task:
            self._task.cancel()
        if not self._loop.is_closed():
            self._loop.call_soon(self._protocol.connection_lost, None)

    abort = close


def adapt(aiohttp: Any) -> None:
    async def create_connection(connector: Any, request: Any, *args: object, **kwargs: object) -> Any:
        protocol = connector._factory()
        protocol.connection_made(_Transport(aiohttp, request, protocol))
        return protocol

    replace(aiohttp.TCPConnector, _create_connection=create_connection)
