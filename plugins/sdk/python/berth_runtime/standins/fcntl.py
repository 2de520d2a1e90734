"""Every lock is granted, since no other process sees an instance's files."""

import errno
from typing import NoReturn

from ..system import nothing

LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
F_GETFD, F_SETFD, F_GETFL, F_SETFL = 1, 2, 3, 4
FD_CLOEXEC = 1

flock = lockf = nothing


def fcntl(fd: object, command: int, argument: object = 0) -> int:
    return 0


def ioctl(*args: object) -> NoReturn:
    raise OSError(errno.ENOTTY, "a berth plugin has no terminal or devices")
