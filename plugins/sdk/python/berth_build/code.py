"""The server's own code, as opposed to its libraries."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .imports import imports_of


@dataclass(frozen=True)
class Code:
    # The folders that its modules are imported from.
    roots: list[Path]
    # The folders and files that it consists of.
    parts: list[Path]

    def files(self) -> list[Path]:
        return sorted(file for part in self.parts for file in (part.rglob("*.py") if part.is_dir() else [part]))

    def owns(self, file: Path) -> bool:
        return any(file.is_relative_to(part) for part in self.parts)

    def find(self, module: str) -> Path | None:
        for root in self.roots:
            path = root.joinpath(*module.split("."))
            for file in (path / "__init__.py", Path(f"{path}.py")):
                if file.is_file():
                    return file
        return None

    def root_of(self, file: Path) -> Path:
        """Returns the folder above the file's outermost package."""
        folder = file.parent
        while (folder / "__init__.py").exists() and folder not in self.roots:
            folder = folder.parent
        return folder

    def reach(self, start: Iterable[Path]) -> tuple[set[Path], set[str]]:
        """Returns its own files that these may import, at any depth, and the other names that those import."""
        waiting = list(start)
        files: set[Path] = set()
        others: set[str] = set()
        while waiting:
            file = waiting.pop()
            if file in files:
                continue
            files.add(file)
            known = [root for root in self.roots if file.is_relative_to(root)]
            root = max(known, key=lambda each: len(each.parts), default=self.root_of(file))
            nearby = Code([*self.roots, root, file.parent], self.parts)
            for found in imports_of(root, file.relative_to(root)):
                imported = nearby.find(found.name) if found.name else None
                if imported and self.owns(imported):
                    waiting.append(imported)
                else:
                    others.add(found.name)
        return files, others
