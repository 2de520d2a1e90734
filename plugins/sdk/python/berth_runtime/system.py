"""The parts of an operating system that a plugin lacks: inert where that is harmless, else a plain error."""

import errno
from typing import Any, NoReturn

USER = "plugin"
USER_ID = 1000


def no_sockets(*args: object, **kwargs: object) -> NoReturn:
    raise PermissionError(errno.EACCES, "a berth plugin cannot open sockets; it reaches other systems over HTTP")


def no_processes(*args: object, **kwargs: object) -> NoReturn:
    raise PermissionError(errno.EACCES, "a berth plugin cannot start processes")


def nothing(*args: object, **kwargs: object) -> None:
    return None


def adapt_os(os: Any) -> None:
    os.getuid = os.geteuid = os.getgid = os.getegid = lambda: USER_ID
    os.getgroups = lambda: [USER_ID]
    os.getlogin = lambda: USER
    os.getppid = lambda: 1
    os.umask = lambda mask: 0o022
    # Files have no owners or modes.
    os.chmod = os.fchmod = os.chown = os.fchown = nothing
    os.system = no_processes


def adapt_socket(socket: Any) -> None:
    def no_lookups(*args: object, **kwargs: object) -> NoReturn:
        raise socket.gaierror(socket.EAI_FAIL, "a berth plugin cannot look up hosts; it reaches them over HTTP")

    socket.socket.__init__ = socket.socketpair = socket.create_connection = no_sockets
    socket.getaddrinfo = socket.gethostbyname = socket.gethostbyname_ex = socket.gethostbyaddr = no_lookups
    socket.gethostname = lambda: "localhost"


def adapt_subprocess(subprocess: Any) -> None:
    subprocess.Popen.__init__ = no_processes
