"""The standard streams. Output goes to the plugin's log, and its end explains a server's exit."""

import io
import os
import sys
from collections import deque
from collections.abc import Buffer
from typing import NoReturn

from berth_runtime import instance, scheduler

_MAX_ACCOUNT = 2000

_recent: deque[bytes] = deque(maxlen=60)


class _Log(io.RawIOBase):
    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self.name = name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Buffer) -> int:
        piece = bytes(data)
        _recent.append(piece[-_MAX_ACCOUNT:])
        # componentize-py has room for only a little output.
        return os.write(2, piece) if instance.started else len(piece)


class _Silence(io.RawIOBase):
    """The SDK's transport gets its messages elsewhere. An end of file would tell a server that its client has left."""

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Buffer) -> NoReturn:
        if scheduler.in_background():
            raise scheduler.Abandoned
        raise RuntimeError("the server reads standard input itself, and berth can connect only to the SDK's transports")


def install() -> None:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_Silence()), "utf-8")
    # The real one would end the instance without a word.
    os._exit = sys.exit  # type: ignore[assignment]
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        buffer = io.BufferedWriter(_Log(descriptor, f"<{name}>"))
        stream = io.TextIOWrapper(buffer, "utf-8", "backslashreplace", line_buffering=True)
        setattr(sys, name, stream)
        # A program may wrap the buffer anew. If the old wrapper were then freed, it would close the buffer.
        setattr(sys, f"__{name}__", stream)


def forget() -> None:
    _recent.clear()


def last_words() -> str:
    for stream in (sys.stdout, sys.stderr):
        if not getattr(stream, "closed", True):
            stream.flush()
    return b"".join(_recent)[-_MAX_ACCOUNT:].decode(errors="replace").strip()
