"""Resolves and installs a program's dependencies, for the interpreter in the component."""

import re
import shutil
import sys
import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from .process import BuildError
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


@dataclass(frozen=True)
class Requirements:
    """What to install, in the format of requirements.txt. Paths in it are relative to `folder`."""

    text: str
    folder: Path
    constraints: tuple[str, ...] = ()


def install(tools: Tools, requirements: Requirements, wheels: list[Path], target: Path, scratch: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    constraints = scratch / "constraints.txt"
    constraints.write_text("\n".join(requirements.constraints))
    common = ["--python", sys.executable, *(f"--find-links={folder}" for folder in wheels)]
    for_component = ["--python-version", PYTHON, "--python-platform", PLATFORM]

    def uv_pip(*arguments: str | Path, doing: str, stdin: str) -> str:
        return tools.uv("pip", *arguments, *common, doing=doing, cwd=requirements.folder, stdin=stdin)

    options = ["--constraints", str(constraints), "--no-annotate", "--no-header", "--emit-index-url"]
    doing = f"resolve the dependencies for Python {PYTHON}"
    pins = uv_pip("compile", "-", *for_component, *options, doing=doing, stdin=requirements.text)
    # An editable install would point to a folder that the component does not have.
    lines = [line.removeprefix("-e ") for line in pins.splitlines() if line.strip()]
    indexes = [line for line in lines if line.startswith("--")]
    wanted = [line for line in lines if line not in indexes]

    def install_pins(chosen: list[str], *platform: str) -> None:
        text = "\n".join([*indexes, *chosen])
        uv_pip("install", "-r", "-", "--no-deps", "--target", target, *platform, doing="install a package", stdin=text)

    try:
        install_pins(wanted, *for_component, "--no-build")
    except BuildError:
        # A release from before this Python has no wheel for it, but its other wheels have the same Python files.
        for pin in wanted:
            try:
                install_pins([pin], *for_component, "--no-build")
            except BuildError:
                install_pins([pin])
    shutil.rmtree(target / "bin", ignore_errors=True)
    (target / ".lock").unlink(missing_ok=True)


def find_source(tools: Tools, package: Package) -> dict[str, Any] | None:
    """Returns the `url` and `hashes` of the package's source distribution."""
    options = ["--no-deps", "--python", sys.executable, "--format", "pylock.toml"]
    options += ["--python-version", PYTHON, "--python-platform", PLATFORM]
    pin = f"{package.name}=={package.version}"
    lock = tomllib.loads(tools.uv("pip", "compile", "-", *options, doing=f"look up {pin}", stdin=pin))
    source: dict[str, Any] | None = lock["packages"][0].get("sdist")
    return source
