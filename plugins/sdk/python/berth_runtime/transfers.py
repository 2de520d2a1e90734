"""HTTP requests that the host runs in the background. Every client library is adapted to these."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable

from . import instance
from .bindings import http

_MAX_MILLIS = 2**32 - 1
# Kept here because `time.sleep` is replaced.
_sleep = time.sleep

unfinished: dict[int, "Transfer"] = {}


class TransferError(Exception):
    """The host's account of why a request failed."""

    def __init__(self, cause: http.Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def millis(seconds: float | None) -> int | None:
    return None if seconds is None else math.ceil(min(max(seconds * 1000, 0), _MAX_MILLIS))


def require_instance() -> None:
    if not instance.started:
        raise TransferError(http.Cause.DENIED, "there is no network during the build, which runs top-level code")


class Transfer:
    """One request. Redirects and decompression are left to the library, which has its own rules for them."""

    def __init__(
        self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes, timeout: float | None
    ) -> None:
        require_instance()
        self.head: http.Head | None = None
        self.pieces: deque[bytes] = deque()
        self.done = False
        self.error: TransferError | None = None
        self.on_news: Callable[[], object] | None = None
        self._id = http.start(http.Request(method, url, list(headers), body, False, False, millis(timeout)))
        unfinished[self._id] = self

    def read_head(self) -> http.Head:
        while self.head is None and not self.done:
            poll(None)
        return self._head()

    def read(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        while not self.pieces and not self.done:
            poll(None)
        return self._piece()

    async def aread_head(self) -> http.Head:
        while self.head is None and not self.done:
            await self._news()
        return self._head()

    async def aread(self) -> bytes:
        while not self.pieces and not self.done:
            await self._news()
        return self._piece()

    def close(self) -> None:
        if unfinished.pop(self._id, None):
            http.cancel(self._id)
            self._end(TransferError(http.Cause.CONNECTION, "the request was closed"))
            self._tell()

    def _head(self) -> http.Head:
        if self.head is None:
            raise self.error or TransferError(http.Cause.CONNECTION, "no response")
        return self.head

    def _piece(self) -> bytes:
        if self.pieces:
            return self.pieces.popleft()
        if self.error:
            raise self.error
        return b""

    async def _news(self) -> None:
        # Imported here so that a plugin without coroutines does without it.
        import asyncio

        loop = asyncio.get_running_loop()
        if not hasattr(loop, "run_until"):
            # Another kind of loop, as in a unit test, does not poll the host.
            return poll(None)
        news = loop.create_future()
        self.on_news = lambda: None if news.done() or loop.is_closed() else news.set_result(None)
        try:
            await news
        finally:
            self.on_news = None

    def _take(self, event: http.Event) -> None:
        self.head = self.head or event.head
        if event.body:
            self.pieces.append(event.body)
        if event.done:
            del unfinished[self._id]
            self._end(TransferError(event.error.cause, event.error.message) if event.error else None)
        self._tell()

    def _end(self, error: TransferError | None) -> None:
        self.done = True
        self.error = error

    def _tell(self) -> None:
        if self.on_news:
            self.on_news()


def poll(timeout: float | None) -> None:
    """Waits until a transfer has news, or for `timeout` seconds."""
    if not instance.started:
        return _sleep(timeout or 0)
    for event in http.wait(millis(timeout)):
        if transfer := unfinished.get(event.id):
            transfer._take(event)
