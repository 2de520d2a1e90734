"""No file is a terminal."""

import errno
from typing import NoReturn

TCSANOW, TCSADRAIN, TCSAFLUSH = 0, 1, 2
ICANON, ECHO = 2, 8
TIOCGWINSZ = 0x5413


class error(Exception): ...


def tcgetattr(*args: object) -> NoReturn:
    raise error(errno.ENOTTY, "a berth plugin has no terminal")


tcsetattr = tcdrain = tcflush = tcgetwinsize = tcgetattr
