"""The server's main module, cut in two: one part for the snapshot, and the rest for each instance."""

import __future__

import ast
import asyncio
import importlib
import inspect
import os
import site
import sys
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .plan import APP, PACKAGES, Plan

# The names under which `fastmcp run` and `mcp run` look for a server.
_USUAL_NAMES = ("mcp", "server", "app")
_LAUNCHER = "<entry point>"


def set_up_paths(plan: Plan) -> None:
    sys.path.remove(APP)
    sys.path[:0] = plan.path
    site.addsitedir(PACKAGES)
    os.chdir(APP)


class Program:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._target = (plan.target or "").rpartition(":")[2]
        self.file = plan.script or _LAUNCHER
        source = Path(plan.script).read_bytes() if plan.script else b""
        statements = ast.parse(source, self.file).body
        flags = _future_flags(statements)
        safe = [each for each in statements if (each.end_lineno or 0) < plan.first_unsafe_line]
        self._early = _compile(safe, self.file, flags)
        self._late = _compile(statements[len(safe) :], self.file, flags)
        self._main: ModuleType | None = None

    def run_early(self) -> None:
        """Runs what the rehearsal found to be the same in every instance."""
        if self._plan.first_unsafe_line > 0:
            self.begin()

    def reset(self) -> None:
        self._main = None

    def run(self) -> None:
        """Runs the rest. It returns only if the server ends."""
        main = self._main or self.begin()
        exec(self._late, vars(main))
        _serve(attrgetter(self._target)(main) if self._target else _find_server(main))

    def begin(self) -> ModuleType:
        if self._plan.script:
            main = ModuleType("__main__")
            main.__file__ = self.file
            main.__package__ = self._plan.package
            sys.modules["__main__"] = main
            if self._plan.package:
                importlib.import_module(self._plan.package)
            exec(self._early, vars(main))
        else:
            main = importlib.import_module((self._plan.target or "").partition(":")[0])
        self._main = main
        return main


def _future_flags(statements: list[ast.stmt]) -> int:
    imports = [each for each in statements if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    names = {alias.name for each in imports for alias in each.names}
    return __future__.annotations.compiler_flag if "annotations" in names else 0


def _compile(statements: list[ast.stmt], file: str, flags: int) -> CodeType:
    code: CodeType = compile(ast.Module(statements, []), file, "exec", flags, dont_inherit=True)
    return code


def _find_server(main: ModuleType) -> object:
    """For a file that defines a server and leaves running it to a command."""
    usual = [getattr(main, name, None) for name in _USUAL_NAMES]
    servers = [value for value in [*usual, *vars(main).values()] if _is_server(value)]
    apps = [value for value in usual if _is_asgi_app(value)]
    return next(iter(apps + servers), None)


def _is_server(value: object) -> bool:
    classes = [each for each in type(value).__mro__ if each.__module__.startswith(("mcp.", "fastmcp."))]
    return any(each.__name__ in ("FastMCP", "MCPServer", "Server") for each in classes)


def _is_asgi_app(value: object) -> bool:
    if not callable(value) or isinstance(value, type):
        return False
    try:
        return list(inspect.signature(value).parameters)[1:] == ["receive", "send"]
    except (TypeError, ValueError, NameError):
        return False


def _serve(target: Any) -> None:
    if _is_server(target) and inspect.iscoroutinefunction(target.run):
        asyncio.run(_serve_low_level(target))
    elif _is_server(target):
        target.run()
    elif _is_asgi_app(target):
        importlib.import_module("uvicorn").run(target)
    elif inspect.iscoroutine(target):
        _serve(asyncio.run(target))
    elif callable(target):
        # A main function, or one that makes the server.
        _serve(target())
    elif target:
        sys.exit(target)


async def _serve_low_level(server: Any) -> None:
    async with importlib.import_module("mcp.server.stdio").stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
