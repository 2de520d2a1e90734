"""The host sets a plugin's limits, and does not show them here."""

from ..system import nothing

RLIM_INFINITY = -1
RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE = range(8)
RLIMIT_AS = 9

error = OSError
setrlimit = nothing


def getrlimit(resource: int) -> tuple[int, int]:
    return RLIM_INFINITY, RLIM_INFINITY


def getpagesize() -> int:
    return 65536
