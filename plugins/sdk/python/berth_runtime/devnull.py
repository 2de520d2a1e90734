"""`open(os.devnull)`, with which programs silence a library. A plugin has no devices."""

import builtins
import io
import os
from typing import Any


class _Nothing(io.RawIOBase):
    name = os.devnull

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return 0

    def write(self, data: Any) -> int:
        return memoryview(data).nbytes


class _Open:
    """Not a function, which would become a method where a class keeps `open` as an attribute."""

    __name__ = "open"
    __wrapped__: Any = open

    def __call__(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, str | os.PathLike) and os.fspath(file) == os.devnull:
            return _Nothing() if "b" in mode else io.TextIOWrapper(_Nothing(), "utf-8", "replace")
        return self.__wrapped__(file, mode, *args, **kwargs)


def adapt(io_module: Any) -> None:
    io_module.open = builtins.open = _Open()
