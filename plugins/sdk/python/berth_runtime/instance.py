"""Whether this is the build or an instance, and a clock that runs on from one to the other."""

from time import monotonic

# The host's functions trap during the build.
started = False

_offset = 0.0
_last_reading = 0.0


def start() -> None:
    global started, _offset
    started = True
    _offset = _last_reading - monotonic()


def clock() -> float:
    """Seconds. The host's clock begins anew in each instance, which would put the build in the future."""
    global _last_reading
    if started:
        return monotonic() + _offset
    _last_reading = monotonic()
    return _last_reading
