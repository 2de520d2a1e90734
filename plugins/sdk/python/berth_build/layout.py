"""The folders that a component finds its files in.

componentize-py mounts the Python path at /0, /1 and so on, and the snapshot remembers those names.
berth must therefore mount the same files at the same places.
"""

import shutil
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from .componentize import standard_library
from .process import BuildError
from .tools import Tools

SDK = Path(__file__).resolve().parent.parent
TZDATA = "2026.6"
COMPRESSED = b"\0zlib\0"

# Only a compiler reads these.
SOURCES_OF_NATIVE_MODULES = (".c", ".h", ".cpp", ".hpp", ".pyx", ".pxd", ".pxi", ".a")


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.app = root / "0"
        self.packages = root / "1"
        self.berth = root / "2"
        self.stdlib = root / "python"
        self.python_path = [self.app, self.packages, self.berth]
        shutil.rmtree(root, ignore_errors=True)
        for folder in self.python_path:
            folder.mkdir(parents=True)

    def add_runtime(self, tools: Tools, modules: Iterable[str]) -> None:
        """Adds what is the same for all plugins."""
        shutil.copytree(standard_library(tools), self.stdlib)
        copy(tools.package("tzdata", TZDATA) / "tzdata", self.berth / "tzdata")
        for module in modules:
            copy(SDK / module, self.berth / module)

    def trim(self, keep_bytecode: Callable[[Path], bool] = lambda _: False) -> None:
        """Removes what the component has no use for, once the snapshot is made."""
        for folder in self.python_path:
            for file in [file for file in folder.rglob("*") if file.is_file()]:
                if file.parent.name == "__pycache__" and keep_bytecode(file):
                    _trust(file)
                elif file.parent.name == "__pycache__":
                    file.unlink()
                elif file.name.endswith(".so"):
                    # Its code is linked into the component. An import only checks that the file exists.
                    file.write_bytes(b"")
                elif folder == self.packages and file.suffix in SOURCES_OF_NATIVE_MODULES:
                    file.unlink()
            for cache in list(folder.rglob("__pycache__")):
                if not any(cache.iterdir()):
                    cache.rmdir()

    def size(self) -> int:
        """Bytes, with about what tar adds to each file."""
        return sum(file.stat().st_size + 768 for file in self.root.rglob("*") if file.is_file())

    def compress(self, is_library: Callable[[Path], bool]) -> None:
        """berth_server reads such files when it imports them. A program that opens one itself cannot."""
        for file in self.packages.rglob("*.py*"):
            if file.suffix in (".py", ".pyc") and is_library(file) and file.stat().st_size > 2048:
                file.write_bytes(COMPRESSED + zlib.compress(file.read_bytes()))


def copy(source: Path, target: Path) -> None:
    try:
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    except (shutil.Error, OSError) as error:
        raise BuildError(f"Could not copy {source}: {error}") from None


def _trust(bytecode: Path) -> None:
    """Marks a .pyc file as unchecked (PEP 552), because its source's modification time is not kept."""
    data = bytecode.read_bytes()
    bytecode.write_bytes(data[:4] + (1).to_bytes(4, "little") + bytes(8) + data[16:])
