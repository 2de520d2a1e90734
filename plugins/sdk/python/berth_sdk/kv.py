"""Durable state, private to this plugin on this server and shared by its versions. `ttl` is in seconds."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from berth_runtime.bindings import Err

from ._bindings import kv as _kv
from ._errors import ToolError
from ._host import require_call
from ._json import dumps, loads, well_formed

__all__ = [
    "Conflict",
    "Entry",
    "OverLimit",
    "compare_and_swap",
    "delete",
    "get",
    "get_json",
    "keys",
    "set",
    "set_json",
    "update",
]

T = TypeVar("T")
Entry = _kv.Entry

# The most keys that the host lists at once.
_PAGE = 1000


class Conflict(ToolError):
    """The key's version is not the expected one."""


class OverLimit(ToolError):
    """The key, the value or the plugin's total is over a limit."""


def get(key: str) -> Entry | None:
    return _kv.get(_key(key))


def delete(key: str) -> None:
    _kv.delete(_key(key))


def set(key: str, value: str | bytes, ttl: float | None = None) -> int:
    """Stores a value and returns its version."""
    return _write(lambda: _kv.set(_key(key), _bytes(value), _millis(ttl)))


def compare_and_swap(key: str, expected: int | None, value: str | bytes, ttl: float | None = None) -> int:
    """Like `set`, if the key is at version `expected`, or is absent where that is None. Else raises `Conflict`."""
    return _write(lambda: _kv.compare_and_swap(_key(key), expected, _bytes(value), _millis(ttl)))


def keys(prefix: str = "") -> Iterator[str]:
    """Every key that starts with `prefix`, in byte order."""
    page = _kv.list_keys(_key(prefix), None)
    yield from page
    while len(page) >= _PAGE:
        page = _kv.list_keys(_key(prefix), page[-1])
        yield from page


def get_json(key: str, default: object = None) -> Any:
    entry = get(key)
    return default if entry is None else loads(entry.value.decode())


def set_json(key: str, value: object, ttl: float | None = None) -> int:
    return set(key, dumps(value), ttl)


def update(key: str, change: Callable[[Any], T], default: object = None) -> T:
    """Changes a JSON value atomically and returns the new one. `change` runs again if another call wrote first."""
    while True:
        old = get(key)
        new = change(default if old is None else loads(old.value.decode()))
        try:
            compare_and_swap(key, None if old is None else old.version, dumps(new))
        except Conflict:
            continue
        return new


def _write(write: Callable[[], int]) -> int:
    try:
        return write()
    except Err as error:
        if isinstance(error.value, _kv.WriteError_OverLimit):
            raise OverLimit(error.value.value) from None
        raise Conflict("the key's version is not the expected one") from None


def _key(key: str) -> str:
    require_call("kv")
    return well_formed(key)


def _bytes(value: str | bytes) -> bytes:
    return well_formed(value).encode() if isinstance(value, str) else value


def _millis(seconds: float | None) -> int | None:
    return None if seconds is None else max(0, round(seconds * 1000))
