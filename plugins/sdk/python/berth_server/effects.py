"""Finds the first line of the main module that a snapshot must not run.

That is one that reads a setting, the clock or a random number, or that opens a file or an event loop
for later. Its result would be the same in every instance, and for every tenant.
"""

import errno
import os
import sys
from types import CodeType
from typing import Any

from berth_runtime.loop import EventLoop

from . import variables
from .plan import Plan
from .variables import EVERYTHING, Read

_TOOL = 3
_CLOCKS = ["time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "localtime", "gmtime", "strftime", "ctime"]
_DATES = ["datetime.now", "datetime.utcnow", "datetime.today", "date.today"]
_RANDOM = ["urandom", "Random.random", "Random.getrandbits", "Random.seed"]
_VARYING_BUILTINS = {*_CLOCKS, *_DATES, *_RANDOM, "getcwd"}
# These use the clock and random numbers for nothing that matters, and seldom find their variables set.
_HARMLESS = ("mcp", "fastmcp", "logging", "rich", "pydantic", "opentelemetry", "importlib", "gettext", "shutil")
_CHANGES_TO_FILES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "sqlite3.connect")


class Effects:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._line = 0
        self._free_descriptor = _free_descriptor()
        self.first_unsafe_line: int | None = None

    def watch(self) -> None:
        variables.listeners.append(self._on_read)
        sys.addaudithook(self._on_audit)
        events = sys.monitoring.events
        sys.monitoring.use_tool_id(_TOOL, "berth rehearsal")
        sys.monitoring.register_callback(_TOOL, events.CALL, self._on_call)
        sys.monitoring.register_callback(_TOOL, events.LINE, self._on_line)
        sys.monitoring.set_events(_TOOL, events.CALL | events.LINE)

    def imported(self) -> None:
        """The main module's package, or the target's module, has been imported."""
        self._reach(1)

    def stop(self) -> None:
        if self.first_unsafe_line is None:
            self.first_unsafe_line = self._line
            sys.monitoring.set_events(_TOOL, 0)

    def _reach(self, line: int) -> None:
        # The snapshot cannot keep a file open.
        if _free_descriptor() != self._free_descriptor:
            self.stop()
        self._line = max(self._line, line)

    def _on_line(self, code: CodeType, line: int) -> object:
        if code.co_filename == self._plan.script and code.co_name == "<module>":
            self._reach(line)
        return sys.monitoring.DISABLE

    def _on_call(self, code: CodeType, offset: int, function: Any, first_argument: object) -> object:
        is_builtin = type(function).__name__ in ("builtin_function_or_method", "method_descriptor")
        if is_builtin and function.__qualname__ in _VARYING_BUILTINS:
            if self._matters():
                self.stop()
        elif code is EventLoop.__init__.__code__:
            self.stop()
        else:
            return sys.monitoring.DISABLE
        return None

    def _on_read(self, read: Read) -> None:
        is_harmless = read.reader.partition(".")[0] in _HARMLESS and read.name != EVERYTHING
        if read.by_own_code or (read.library is None and not is_harmless):
            self.stop()

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # On WASI, O_RDWR includes this flag.
        is_write = event == "open" and arguments[2] & os.O_WRONLY
        if not is_write and event not in _CHANGES_TO_FILES:
            return
        path = arguments[0]
        if isinstance(path, int) or "__pycache__" in str(path) or str(path).startswith("/3/"):
            return
        self.stop()
        if path == ":memory:" or (event == "os.mkdir" and os.path.isdir(path)):
            return
        # What was written now would become part of the plugin.
        is_scratch = os.path.join(self._plan.folder, os.fsdecode(path)).startswith("/tmp")
        raise OSError(errno.EROFS, "Only an instance has /tmp" if is_scratch else os.strerror(errno.EROFS), str(path))

    def _matters(self) -> bool:
        """Whether the server's own code asked, directly or through a library."""
        for frame in variables.stack():
            if self._plan.owns(frame.f_code.co_filename):
                return True
            if frame.f_code.co_name == "<module>" or variables.module_of(frame).partition(".")[0] in _HARMLESS:
                return False
        return False


def _free_descriptor() -> int:
    descriptor = os.open(__file__, os.O_RDONLY)
    os.close(descriptor)
    return descriptor
