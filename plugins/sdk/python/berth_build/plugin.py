"""Builds a plugin that is written with berth's SDK, in a project made by `berth new`."""

import os
import re
import shutil
import site
from functools import partial
from pathlib import Path

from . import native, packages, report
from .componentize import World, componentize
from .files import read_text, read_toml
from .immortal import make_immortal
from .imports import imported_by
from .installer import Installer, Requirements
from .layout import SDK, Layout, copy
from .packages import Package
from .process import BuildError, say
from .tools import Tools

DEVELOPMENT_EXTRA = re.compile(r"""extra\s*==\s*['"](dev|test|doc|lint|typ|bench|check|cov|mypy|all)""")


def build(tools: Tools, project: Path, wheels: list[Path]) -> None:
    if not (project / "src").is_dir():
        raise BuildError(f"{project} has no folder src")
    layout = Layout(project / "build" / "files")
    copy(project / "src", layout.app)
    layout.add_runtime(tools, ["berth_sdk", "berth_runtime"])

    only_while_building = []
    if text := _listed_requirements(project):
        installer = Installer(tools, project, wheels)
        installer.install(installer.resolve(Requirements(text)), layout.packages)
    else:
        environment = _active_environment()
        for package in _used_packages(packages.installed(*environment), layout.app):
            _copy_package(package, layout.packages)
        # Top-level code may import a module by a computed name, or one that belongs to no package.
        only_while_building = environment

    missing = native.supply(tools, list(packages.installed(layout.packages).values()), wheels, layout.packages)
    wit = SDK.parent.parent / "wit"
    world = World("berth:python/app", [wit, wit / "runtime", SDK / "wit"])
    python_path = [*layout.python_path, *only_while_building]
    snapshot = partial(componentize, tools, world, "berth_sdk.component", python_path, project / "plugin.wasm")
    try:
        native.without_unlinkable(snapshot, missing, layout.packages)
    finally:
        report.native_modules(missing)
    make_immortal(project / "plugin.wasm", layout)
    # componentize-py shows what the guest prints only if it fails.
    warnings = layout.berth / "warnings.txt"
    if warnings.exists():
        say(warnings.read_text("utf-8").rstrip())
        warnings.unlink()
    layout.trim()


def _listed_requirements(project: Path) -> str:
    listed = project / "requirements.txt"
    if listed.exists() and re.search(r"^\s*[^\s#]", text := read_text(listed), re.MULTILINE):
        return text
    return "\n".join(read_toml(project / "pyproject.toml").get("project", {}).get("dependencies", []))


def _active_environment() -> list[Path]:
    if environment := os.environ.get("VIRTUAL_ENV"):
        return sorted(Path(environment).glob("lib/*/site-packages"))
    return [Path(folder) for folder in site.getsitepackages() if Path(folder).is_dir()]


def _used_packages(available: dict[str, Package], app: Path) -> list[Package]:
    """An environment also has tools, such as pip and pytest, that do not belong in the plugin."""
    imported = {name.partition(".")[0] for name in imported_by(app)}
    waiting = [package for package in available.values() if package.modules & imported]
    used: dict[str, Package] = {}
    while waiting:
        package = waiting.pop()
        if package.name not in used:
            used[package.name] = package
            names = [packages.name_in(each) for each in package.requires if not DEVELOPMENT_EXTRA.search(each)]
            waiting += [available[name] for name in names if name in available]
    return list(used.values())


def _copy_package(package: Package, target: Path) -> None:
    for file in package.files:
        if file.suffix != ".pyc" and (package.folder / file).is_file():
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(package.folder / file, target / file)
