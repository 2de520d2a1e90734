"""The parts of an operating system that a plugin lacks: inert where that is harmless, else a plain error."""

import errno
from typing import Any, NoReturn

USER = "plugin"
USER_ID = 1000


def no_sockets(*args: object, **kwargs: object) -> NoReturn:
    raise PermissionError(errno.EACCES, "a berth plugin cannot open sockets; it reaches other systems over HTTP")


def no_processes(program: object) -> NoReturn:
    """Says that the program is missing, which is what makes a library fall back on its own code."""
    raise FileNotFoundError(errno.ENOENT, "a berth plugin cannot start processes", program)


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


def adapt_subprocess(subprocess: Any) -> None:
    def refuse(process: object, args: object = (), *rest: object, **kwargs: object) -> NoReturn:
        no_processes(args[0] if isinstance(args, list | tuple) and args else args)

    subprocess.Popen.__init__ = refuse


def adapt_tempfile(tempfile: Any) -> None:
    # It would look for the folder, which is not there during the build.
    tempfile.tempdir = "/tmp"
