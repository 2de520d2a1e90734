"""One group."""

from typing import NamedTuple

from ..system import USER, USER_ID


class struct_group(NamedTuple):
    gr_name: str = USER
    gr_passwd: str = "x"
    gr_gid: int = USER_ID
    gr_mem: tuple[str, ...] = ()


def getgrgid(gid: int) -> struct_group:
    return struct_group()


def getgrnam(name: str) -> struct_group:
    if name != USER:
        raise KeyError(f"no group is called {name}")
    return struct_group()


def getgrall() -> list[struct_group]:
    return [struct_group()]
