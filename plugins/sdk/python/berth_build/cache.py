"""Folders that are made once and then shared by all builds, even concurrent ones."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "berth", "build")


class Cache:
    def __init__(self, folder: Path) -> None:
        self.root = folder.resolve() / "python"
        self.root.mkdir(parents=True, exist_ok=True)

    def folder(self, name: str, fill: Callable[[Path], object]) -> Path:
        """Returns the folder `name`, after calling `fill` with it if no build has yet done so."""
        folder = self.root / name
        complete = self.root / f"{name}.complete"
        with self.lock(name):
            if not (complete.exists() and folder.exists()):
                complete.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
        return folder

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with (self.root / f"{name}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
