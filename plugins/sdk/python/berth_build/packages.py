"""Installed packages, and where their source is."""

import re
import sys
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from .tools import PYTHON, Tools

# Hardly any package has a wheel for WASI. One for Linux has the same Python files, and its native
# modules are replaced afterwards.
PLATFORM = "x86_64-manylinux_2_34"


@dataclass(frozen=True)
class Package:
    """An installed distribution."""

    name: str
    version: str
    folder: Path
    files: tuple[PurePosixPath, ...]
    requires: tuple[str, ...]
    scripts: dict[str, str]

    @property
    def modules(self) -> set[str]:
        """Its top-level modules."""
        names = {file.parts[0].partition(".")[0] for file in self.files if file.suffix in (".py", ".so")}
        return {name for name in names if name.isidentifier()}


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_in(requirement: str) -> str:
    return normalize(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def installed(*folders: Path) -> dict[str, Package]:
    found: dict[str, Package] = {}
    for distribution in metadata.distributions(path=[str(folder) for folder in folders]):
        if not distribution.name:
            continue
        files = [PurePosixPath(file) for file in distribution.files or []]
        package = Package(
            name=normalize(distribution.name),
            version=distribution.version,
            folder=Path(str(distribution.locate_file(""))),
            files=tuple(file for file in files if file.parts[0] not in ("..", "bin", "/")),
            requires=tuple(distribution.requires or []),
            scripts={script.name: script.value for script in distribution.entry_points.select(group="console_scripts")},
        )
        found.setdefault(package.name, package)
    return found


def find_source(tools: Tools, package: Package) -> dict[str, Any] | None:
    """Returns the `url` and `hashes` of the package's source distribution."""
    options = ["--no-deps", "--python", sys.executable, "--format", "pylock.toml"]
    options += ["--python-version", PYTHON, "--python-platform", PLATFORM]
    pin = f"{package.name}=={package.version}"
    lock = tomllib.loads(tools.uv("pip", "compile", "-", *options, doing=f"look up {pin}", stdin=pin))
    source: dict[str, Any] | None = lock["packages"][0].get("sdist")
    return source
