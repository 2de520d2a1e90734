"""Reads the library files that the builder has compressed, to keep a large server within an upload's size."""

import io
import tokenize
import zlib
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source

# The builder puts this before a file's compressed bytes.
_MARK = b"\0zlib\0"


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        data = file.read()
    return zlib.decompress(data[len(_MARK) :]) if data.startswith(_MARK) else data


def _open_source(path: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(decode_source(_read(path)).encode()), "utf-8")


def install() -> None:
    SourceFileLoader.get_data = lambda loader, path: _read(path)  # type: ignore[assignment, method-assign]
    # Tracebacks and `inspect` read source with this.
    tokenize.open = _open_source  # type: ignore[assignment]
