"""Gives the SDK's stdio transport streams in memory."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from . import connection


class _Input:
    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._arrival: asyncio.Future[None] | None = None

    def put(self, line: str) -> None:
        self._lines.append(line)
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    def __aiter__(self) -> "_Input":
        return self

    async def __anext__(self) -> str:
        while not self._lines:
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        return self._lines.popleft()


class _Output:
    async def write(self, line: str) -> None:
        connection.sent.append(line.rstrip("\n"))

    async def flush(self) -> None:
        """Nothing is buffered."""


def adapt(module: Any) -> None:
    stdio_server = module.stdio_server

    @asynccontextmanager
    async def in_memory(stdin: object = None, stdout: object = None) -> AsyncIterator[object]:
        lines = _Input()
        async with stdio_server(lines, _Output()) as streams:
            connection.attach(lines.put)
            yield streams

    module.stdio_server = in_memory
