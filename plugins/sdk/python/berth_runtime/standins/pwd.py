"""One user, whose home is /tmp."""

from typing import NamedTuple

from ..system import USER, USER_ID


class struct_passwd(NamedTuple):
    pw_name: str = USER
    pw_passwd: str = "x"
    pw_uid: int = USER_ID
    pw_gid: int = USER_ID
    pw_gecos: str = ""
    pw_dir: str = "/tmp"
    pw_shell: str = ""


def getpwuid(uid: int) -> struct_passwd:
    return struct_passwd()


def getpwnam(name: str) -> struct_passwd:
    if name != USER:
        raise KeyError(f"no user is called {name}")
    return struct_passwd()


def getpwall() -> list[struct_passwd]:
    return [struct_passwd()]
