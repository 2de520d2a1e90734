"""The `time` module: clocks that run on from the build, and a `sleep` that lets other work run."""

from typing import Any

from . import instance, scheduler


class _Time:
    """Like the built-in functions, bound methods stay as they are where a class keeps them as attributes."""

    def monotonic(self) -> float:
        return instance.clock()

    def monotonic_ns(self) -> int:
        return int(instance.clock() * 1e9)

    def sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        scheduler.sleep(seconds)


def adapt(time: Any) -> None:
    replacement = _Time()
    time.monotonic = time.perf_counter = replacement.monotonic
    time.monotonic_ns = time.perf_counter_ns = replacement.monotonic_ns
    time.sleep = replacement.sleep
