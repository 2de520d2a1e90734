"""Finds the imports in Python source, without running it."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath


@dataclass(frozen=True)
class Import:
    # `from a import b` gives both "a" and "a.b", since b may be a module.
    name: str
    # Whether it runs whenever its module is imported, and nothing catches its failure.
    certain: bool


def module_name(file: PurePath) -> str:
    parts = [*file.parent.parts, file.name.partition(".")[0]]
    return ".".join(parts).removesuffix(".__init__")


@lru_cache(maxsize=1024)
def parse(file: Path) -> ast.Module:
    """A file whose syntax is newer than this Python counts as empty."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return ast.Module([], [])


def imports_of(folder: Path, file: PurePath) -> Iterator[Import]:
    tree = parse(folder / file)
    certain = [*tree.body, *(node for each in tree.body if _only_explains_failure(each) for node in ast.walk(each))]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.parent.parts[: len(file.parent.parts) - node.level + 1] if node.level else ()
            base = ".".join([*package, *([node.module] if node.module else [])])
            names = [base, *(f"{base}.{alias.name}" for alias in node.names if alias.name != "*")]
        else:
            continue
        yield from (Import(name, certain=node in certain) for name in names)


def _only_explains_failure(statement: ast.stmt) -> bool:
    handlers = statement.handlers if isinstance(statement, ast.Try) else []
    return bool(handlers) and all(isinstance(handler.body[-1], ast.Raise) for handler in handlers)


def imported_by(folder: Path) -> set[str]:
    """Returns every name that a file under `folder` may import."""
    return {found.name for file in folder.rglob("*.py") for found in imports_of(folder, file.relative_to(folder))}
