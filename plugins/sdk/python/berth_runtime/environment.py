"""`os.environ`: empty during the build, and the plugin's config and secrets in an instance."""

import os
import sys

from . import bindings

_DEFAULTS = {"HOME": "/tmp", "TMPDIR": "/tmp"}

# For each variable that was looked up in vain during the build, the files and lines that asked.
reads: dict[str, set[tuple[str, int]]] = {}

_written: dict[str, str] = {}
_Environ: type = type(os.environ)


class _Watched(_Environ):  # type: ignore[misc]
    def __getitem__(self, name: str) -> str:
        try:
            return str(super().__getitem__(name))
        except KeyError:
            reads.setdefault(name, set()).add(_reader())
            raise

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        _written[name] = value


def _reader() -> tuple[str, int]:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def empty() -> None:
    os.environ.clear()
    os.environ.update(_DEFAULTS)
    os.environ.__class__ = _Watched


def fill() -> None:
    """What the program itself set during the build stays, unless the plugin's settings have that name."""
    os.environ.__class__ = _Environ
    os.environ.update(_DEFAULTS | _written)
    for name, value in bindings.environment.variables():
        # A config key may be any text, but libc refuses these.
        if name and "=" not in name and "\0" not in name + value:
            os.environ[name] = value
