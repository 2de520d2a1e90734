"""Key-value state in memory."""

import time
from itertools import count

from berth_runtime.bindings import Err

from .._bindings import kv


class Store:
    """Has the functions of the `kv` interface."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[kv.Entry, float]] = {}
        self._versions = count(1)
        self._skipped = 0.0

    def skip(self, seconds: float) -> None:
        self._skipped += seconds

    def get(self, key: str) -> kv.Entry | None:
        entry, expiry = self._entries.get(key, (None, 0))
        return entry if self._now() < expiry else None

    def set(self, key: str, value: bytes, ttl_ms: int | None) -> int:
        entry = kv.Entry(value, next(self._versions))
        self._entries[key] = entry, float("inf") if ttl_ms is None else self._now() + ttl_ms / 1000
        return entry.version

    def compare_and_swap(self, key: str, expected: int | None, value: bytes, ttl_ms: int | None) -> int:
        entry = self.get(key)
        if (entry and entry.version) != expected:
            raise Err(kv.WriteError_Conflict())
        return self.set(key, value, ttl_ms)

    def delete(self, key: str) -> None:
        self._entries.pop(key, None)

    def list_keys(self, prefix: str, after: str | None) -> list[str]:
        keys = (key for key in self._entries if key.startswith(prefix) and (after is None or key > after))
        return sorted(key for key in keys if self.get(key))[:1000]

    def _now(self) -> float:
        return time.monotonic() + self._skipped
