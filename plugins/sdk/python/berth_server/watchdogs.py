"""Ends a thread that would only wait beside the server, such as one that watches the parent process.

Threads run on the one stack, so an exported function could never return past it.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from berth_runtime import scheduler

from . import connection

_wait = threading.Event.wait
_set_exception = Future.set_exception


class _Parked(scheduler.Abandoned):
    pass


def _wait_or_park(event: threading.Event, timeout: float | None = None) -> bool:
    if scheduler.current is None:
        return _wait(event, timeout)
    scheduler.wait_until(lambda: event.is_set() or connection.loop, timeout)
    # The server is ready, so its start does not depend on this thread.
    if connection.loop and not event.is_set():
        raise _Parked
    return event.is_set()


def _set_exception_unless_parked(future: Future[Any], exception: BaseException | None) -> None:
    """To whoever awaits it, the thread is still waiting."""
    if not isinstance(exception, _Parked):
        _set_exception(future, exception)


@contextmanager
def parked() -> Iterator[None]:
    """Applies only while the server starts. Later, a thread that waits is doing a call's work."""
    threading.Event.wait = _wait_or_park  # type: ignore[assignment, method-assign]
    Future.set_exception = _set_exception_unless_parked  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        threading.Event.wait = _wait  # type: ignore[method-assign]
        Future.set_exception = _set_exception  # type: ignore[method-assign]
