"""Builds an existing MCP server, from a project's folder or from a package index."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import native, packages, report, source, variables
from .componentize import World
from .guest import Guest, Rehearsal
from .immortal import make_immortal
from .installer import Installer, Requirements, Resolution
from .layout import Layout
from .process import BuildError, say
from .project import Project
from .tools import Tools

# How a server that was written for an earlier major version of its SDK fails on a later one.
OUTDATED = {"ImportError", "AttributeError", "TypeError"}
# No setting can put these right.
HOPELESS = {"ImportError", "SyntaxError"}
NEAR_UPLOAD_LIMIT = 110 << 20


@dataclass(frozen=True)
class Order:
    # A project's folder, or a requirement.
    origin: Path | str
    entry: str | None
    arguments: list[str]
    wheels: list[Path]
    wit: Path
    out: Path


@dataclass(frozen=True)
class Trial:
    guest: Guest
    missing: list[native.Missing]
    rehearsal: Rehearsal


def build(tools: Tools, order: Order) -> None:
    installer = Installer(tools, order.origin if isinstance(order.origin, Path) else Path.cwd(), order.wheels)
    with TemporaryDirectory() as scratch:
        requirements = _requirements(order.origin, Path(scratch))
        resolution = installer.resolve(requirements)
        guest = _stage(tools, order, installer, resolution)
        trial = None if guest.source.is_for_mcp_1() else _try(guest, order)
        # Many servers were published before mcp 2, and set no upper bound.
        if (not trial or _is_outdated(trial.rehearsal)) and (older := _with_mcp_1(installer, requirements, resolution)):
            problem = f"On mcp 2 the server fails: {trial.rehearsal.failure}" if trial else "The server is for mcp 1."
            say(f"{problem}\nUsing mcp 1, although its requirements allow mcp 2")
            trial = _try(_stage(tools, order, installer, older), order)
    _finish(trial or _try(guest, order), order.out / "component.wasm")


def _requirements(origin: Path | str, scratch: Path) -> Requirements:
    if isinstance(origin, Path):
        return Project(origin).requirements(scratch)
    # uvx takes name@version.
    name, _, version = origin.partition("@")
    if version == "latest":
        return Requirements(name)
    return Requirements(f"{name}=={version}" if version[:1].isdigit() else origin)


def _stage(tools: Tools, order: Order, installer: Installer, resolution: Resolution) -> Guest:
    layout = Layout(order.out / "files")
    installer.install(resolution, layout.packages)
    installed = packages.installed(layout.packages)
    if isinstance(order.origin, Path):
        found = source.from_project(Project(order.origin), order.entry, layout, installer)
    else:
        found = source.from_package(order.origin, order.entry, layout, installed)
    if "mcp" not in installed:
        raise BuildError(
            "The server does not depend on mcp or fastmcp. Name one in requirements.txt or pyproject.toml."
        )
    return Guest(tools, World("berth:runtime/server", [order.wit / "runtime"]), layout, found, order.arguments)


def _try(guest: Guest, order: Order) -> Trial:
    installed = packages.installed(guest.layout.packages)
    missing = native.supply(guest.tools, list(installed.values()), order.wheels, guest.layout.packages)
    report.require_native_modules(missing)
    guest.layout.add_runtime(guest.tools, ["berth_runtime", "berth_server"])
    say(f"Trying {guest.source.entry.label} with {report.sdk(installed)}")
    rehearsal = native.without_unlinkable(lambda: guest.rehearse(missing), missing, guest.layout.packages)
    return Trial(guest, missing, rehearsal)


def _is_outdated(rehearsal: Rehearsal) -> bool:
    failure = rehearsal.failure or ""
    if "ModuleNotFoundError" in rehearsal.failure_kinds:
        return "named 'mcp" in failure or "named 'fastmcp" in failure or "named 'httpx'" in failure
    # A variable that is missing also gives a TypeError or an AttributeError, about None.
    return bool(OUTDATED.intersection(rehearsal.failure_kinds)) and "None" not in failure


def _with_mcp_1(installer: Installer, requirements: Requirements, resolution: Resolution) -> Resolution | None:
    if resolution.version_of("mcp") < (2,):
        return None
    # A published server stays at its own version.
    own = {packages.name_in(requirements.text)} - {"mcp", "fastmcp"}
    kept = [pin for pin in resolution.pins if "==" in pin and packages.name_in(pin) in own]
    try:
        return installer.resolve(replace(requirements, constraints=["mcp<2", *kept]))
    except BuildError:
        return None


def _finish(trial: Trial, output: Path) -> None:
    layout = trial.guest.layout
    own = trial.guest.source
    rehearsal = trial.rehearsal
    report.native_modules(trial.missing)
    if HOPELESS.intersection(rehearsal.failure_kinds):
        raise BuildError(f"The server cannot start: {rehearsal.failure}")

    seen = [layout.root / file.lstrip("/") for file in rehearsal.own_files if file.endswith(".py")]
    files, imported = own.code.reach([*seen, *filter(None, [own.main_file()])])
    # The rehearsal misses what handlers import, and all that comes after a failure.
    libraries = [*rehearsal.libraries, *(name for name in sorted(imported) if name and not own.is_own_module(name))]
    say("Taking the snapshot")
    again = trial.guest.snapshot(
        trial.missing, rehearsal, [name for name in libraries if "__main__" not in name], output
    )
    make_immortal(output, layout)
    layout.trim(lambda file: own.code.owns(file) or file.relative_to(layout.root).parts[1] in again)
    if output.stat().st_size + layout.size() > NEAR_UPLOAD_LIMIT:
        layout.compress(lambda file: not own.code.owns(file))
    report.size(output.stat().st_size + layout.size())
    report.variables(variables.read_by(files).union(rehearsal.variables))
    report.differences(rehearsal.failure, imported)
