"""Runs componentize-py, which imports a module inside WebAssembly and saves the memory that results."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from .process import BuildError, say
from .tools import COMPONENTIZE_PY, Tools


@dataclass(frozen=True)
class World:
    name: str
    wit: list[Path]


class ComponentizeError(BuildError):
    pass


def componentize(tools: Tools, world: World, module: str, folders: list[Path], output: Path) -> None:
    """While it runs, the guest sees `folders` as /0, /1 and so on, and may write to them."""
    installed = tools.package("componentize-py", COMPONENTIZE_PY)
    command = [sys.executable, "-B", "-c", "import componentize_py; componentize_py.script()", "--quiet"]
    command += [f"--wit-path={folder}" for folder in world.wit]
    command += ["--world", world.name, "componentize", module, f"--output={output}"]
    command += [f"--python-path={folder}" for folder in folders]
    with TemporaryDirectory() as empty:
        # Without a virtual environment, it would give the guest this Python's own packages.
        Path(empty, "lib", "python", "site-packages").mkdir(parents=True)
        env = {**os.environ, "VIRTUAL_ENV": empty, "PYTHONPATH": str(installed), "RUST_BACKTRACE": "0"}
        done = subprocess.run(command, cwd=empty, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise ComponentizeError(_cause(done.stderr))


def _cause(stderr: str) -> str:
    """Leaves out the traceback of componentize-py's own launcher."""
    _, _, cause = stderr.rpartition("AssertionError: ")
    shown, _, _ = cause.partition("\nCaused by:\n    ModuleNotFoundError")
    return shown.strip()


def standard_library(tools: Tools) -> Path:
    """Returns a folder to mount at /python. Its bytes are the same in every build, so berth stores it once."""

    def copy(folder: Path) -> None:
        say("Precompiling Python's standard library, once")
        with TemporaryDirectory() as name:
            scratch = Path(name)
            shutil.copy(Path(__file__).with_name("scripts") / "copy_stdlib.py", scratch)
            (scratch / "empty.wit").write_text("package berth:build;\nworld empty {}\n")
            try:
                world = World("empty", [scratch / "empty.wit"])
                componentize(tools, world, "copy_stdlib", [scratch, folder], scratch / "unused.wasm")
            except ComponentizeError:
                if not (folder / "finished").exists():
                    raise
        (folder / "finished").unlink()

    return tools.cache.folder(f"stdlib-{COMPONENTIZE_PY}", copy)
