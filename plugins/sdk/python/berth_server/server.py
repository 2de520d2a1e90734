"""Starts the server, and runs it from one message to the next."""

import sys
import traceback
from collections.abc import Callable

from . import connection, output, suspend
from .connection import TransportError

# How many rounds of its event loop a server gets to finish what it began, after it has sent something.
_ROUNDS_AFTER_SENDING = 64


class Stopped(Exception):
    """The server's own account of why it no longer runs. Its cause is what it raised, if anything."""


class Server:
    def __init__(self, main: Callable[[], None]) -> None:
        try:
            task = suspend.run_until_serving(main)
        except BaseException as error:
            raise _stopped(error) from error
        if task is None or connection.loop is None:
            raise Stopped(_with_output("The server's program ended without serving over stdio or HTTP."))
        self._task = task
        self._loop = connection.loop

    def exchange(self, messages: list[str]) -> list[str]:
        output.forget()
        for message in messages:
            connection.deliver(message)
        try:
            self._loop.run_until(lambda: connection.sent or connection.failures or self._task.done())
            rounds = iter(range(_ROUNDS_AFTER_SENDING))
            self._loop.run_until(lambda: self._loop.due_in() != 0 or next(rounds, None) is None)
            if not connection.sent:
                self._explain_silence()
        except Stopped:
            raise
        except BaseException as error:
            raise _stopped(error) from error
        sent = connection.sent.copy()
        connection.sent.clear()
        return sent

    def _explain_silence(self) -> None:
        if connection.failures:
            raise connection.failures[0]
        if not self._task.done():
            raise Stopped("The server waits for something that cannot happen in a plugin.")
        self._task.result()
        raise Stopped(_with_output("The server has ended."))


def _stopped(error: BaseException) -> Stopped:
    # A task group wraps whatever goes wrong inside it.
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TransportError):
        return Stopped(str(error))
    if isinstance(error, SystemExit):
        is_status = error.code is None or isinstance(error.code, int)
        return Stopped(_with_output(f"The server exited with status {error.code or 0}." if is_status else str(error)))
    traceback.print_exception(error, file=sys.stderr)
    causes = f"\nbecause of {_summary(error.__cause__)}" if error.__cause__ else ""
    return Stopped(_summary(error) + causes)


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip() + _where(error)


def _where(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if frame.filename.startswith(("/0/", "/1/"))]
    if not frames:
        return ""
    frame = next((frame for frame in reversed(frames) if frame.filename.startswith("/0/")), frames[-1])
    return f"\nat {frame.filename[3:]}, line {frame.lineno}: {frame.line}"


def _with_output(summary: str) -> str:
    return f"{output.last_words()}\n{summary}".strip()
