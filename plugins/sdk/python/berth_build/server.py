"""Builds an existing MCP server, from a project's folder or from a package index."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import entry, native, packages, report, variables
from .code import Code
from .componentize import ComponentizeError, World, componentize
from .installer import Installer, Requirements, Resolution
from .layout import Layout
from .process import BuildError, say
from .project import Project
from .tools import Tools

# How a server that was written for an earlier major version of its SDK fails on a later one.
OUTDATED = {"ImportError", "AttributeError", "TypeError"}


@dataclass(frozen=True)
class Order:
    # A project's folder, or a requirement.
    source: Path | str
    entry: str | None
    arguments: list[str]
    wheels: list[Path]


def build(tools: Tools, order: Order, wit: Path, out: Path) -> None:
    world = World("berth:runtime/server", [wit / "runtime"])
    with TemporaryDirectory() as name:
        scratch = Path(name)
        installer = Installer(tools, order.source if isinstance(order.source, Path) else Path.cwd(), order.wheels)
        requirements = _requirements(order.source, scratch)
        resolution = installer.resolve(requirements)
        attempt = Attempt(tools, order, world, out / "files", scratch / "exchange")
        attempt.rehearse(installer, resolution)
        if attempt.is_outdated() and (older := _with_older_sdk(installer, requirements, resolution)):
            say("The server fails on mcp 2, which its requirements allow. Trying mcp 1")
            first_failure = attempt.failure
            attempt.rehearse(installer, older)
            if attempt.is_outdated():
                raise BuildError(f"The server cannot start.\nOn mcp 2: {first_failure}\nOn mcp 1: {attempt.failure}")
        attempt.snapshot(out / "component.wasm")


def _requirements(source: Path | str, scratch: Path) -> Requirements:
    if isinstance(source, Path):
        return Project(source).requirements(scratch)
    # uvx takes name@version.
    name, at, version = source.partition("@")
    if at and version == "latest":
        return Requirements(name)
    return Requirements(f"{name}=={version}" if at and version[:1].isdigit() else source)


def _with_older_sdk(installer: Installer, requirements: Requirements, resolution: Resolution) -> Resolution | None:
    if resolution.version_of("mcp") < (2,):
        return None
    # Only the SDK may change, and not the server's own version.
    own = [pin for pin in resolution.pins if packages.name_in(pin) == packages.name_in(requirements.text)]
    own = [pin for pin in own if "==" in pin and packages.name_in(pin) not in ("mcp", "fastmcp")]
    try:
        return installer.resolve(replace(requirements, constraints=["mcp<2", *own]))
    except BuildError:
        return None


class Attempt:
    """One choice of dependencies. The guest sees `exchange` as /3."""

    def __init__(self, tools: Tools, order: Order, world: World, files: Path, exchange: Path) -> None:
        self._tools = tools
        self._order = order
        self._world = world
        self._files = files
        self._exchange = exchange
        exchange.mkdir()

    def rehearse(self, installer: Installer, resolution: Resolution) -> None:
        layout = self._layout = Layout(self._files)
        installer.install(resolution, layout.packages)
        libraries = packages.installed(layout.packages)
        source = self._order.source
        if isinstance(source, Path):
            self._stage_project(Project(source), installer)
            if "mcp" not in libraries:
                raise BuildError("The project does not depend on mcp or fastmcp. List its dependencies in requirements.txt or pyproject.toml.")
        else:
            self._stage_package(source, libraries)
        self._missing = native.supply(self._tools, list(libraries.values()), self._order.wheels, layout.packages)
        report.require_native_modules(self._missing)
        layout.add_runtime(self._tools, ["berth_runtime", "berth_server"])

        say(f"Trying {self._entry.label} with {report.sdk(libraries)}")
        self._plan = self._first_plan()
        self._findings = self._run_guest("rehearsal", self._exchange / "unused.wasm")
        self.failure: str | None = self._findings["failure"] and self._findings["failure"]["message"]

    def is_outdated(self) -> bool:
        failure = self._findings["failure"]
        # A variable that is missing also gives a TypeError or an AttributeError, about None.
        return bool(failure and OUTDATED.intersection(failure["kinds"]) and "None" not in failure["message"])

    def snapshot(self, output: Path) -> None:
        layout = self._layout
        findings = self._findings
        if self.failure and {"ImportError", "SyntaxError"}.intersection(findings["failure"]["kinds"]):
            report.native_modules(self._missing)
            raise BuildError(f"The server cannot start: {self.failure}")

        seen = [layout.root / file.lstrip("/") for file in findings["own_files"] if file.endswith(".py")]
        files, imported = self._code.reach([*seen, *filter(None, [self._main_file()])])
        self._plan["first_unsafe_line"] = findings["first_unsafe_line"]
        self._plan["written_variables"] = findings["written_variables"]
        foreign = [name for name in sorted(imported) if name and not self._is_own_name(name)]
        self._plan["libraries"] = [name for name in [*findings["libraries"], *foreign] if "__main__" not in name]
        say("Taking the snapshot")
        again = set(self._run_guest("component", output)["may_be_imported_again"])

        def is_run_by_instances(file: Path) -> bool:
            package = file.relative_to(layout.root).parts[1]
            return self._code.owns(file) or package in again

        layout.trim(is_run_by_instances)
        report.native_modules(self._missing)
        report.variables(variables.read_by(files).union(findings["variables"]))
        report.differences(self.failure, imported)

    def _stage_project(self, project: Project, installer: Installer) -> None:
        app = self._layout.app
        project.copy_to(app)
        scripts = project.scripts() | project.install_itself(installer, app, self._layout.packages)
        roots = [root for root in (app, app / "src") if root.is_dir()]
        self._code = Code([*roots, self._layout.packages], [app])
        declared = project.fastmcp_settings().get("source", {})
        wanted = self._order.entry or ":".join(filter(None, [declared.get("path"), declared.get("entrypoint")]))
        wanted = wanted.removeprefix(f"{project.folder}/")
        self._entry = entry.choose(self._code, app, scripts, project.name, wanted)

    def _stage_package(self, requirement: str, libraries: dict[str, packages.Package]) -> None:
        folder = self._layout.packages
        package = libraries.get(packages.name_in(Path(requirement.partition("@")[0]).name.partition(".whl")[0]))
        package = package or _installed_from_path(libraries)
        tops = {folder / file.parts[0] for file in package.files if file.suffix == ".py"}
        self._code = Code([folder], sorted(tops))
        self._entry = entry.choose(self._code, folder, package.scripts, package.name, self._order.entry)

    def _main_file(self) -> Path | None:
        module = (self._entry.target or "").partition(":")[0]
        return self._entry.script or Code(self._import_path(), []).find(module)

    def _import_path(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, [self._entry.root, *self._code.roots])))

    def _is_own_name(self, module: str) -> bool:
        """Whether importing it could run the server's own code."""
        top = module.partition(".")[0]
        paths = [root / name for root in self._import_path() for name in (top, f"{top}.py")]
        return any(path.exists() and self._code.owns(path) for path in paths)

    def _first_plan(self) -> dict[str, Any]:
        def in_guest(path: Path) -> str:
            return "/" + path.relative_to(self._layout.root).as_posix()

        script = self._entry.script and in_guest(self._entry.script)
        causes = [(module, report.lack(each)) for each in self._missing if each.cause for module in each.package.modules]
        return {
            "script": script,
            "package": self._entry.package,
            "target": self._entry.target,
            "argv": [script or self._entry.label, *self._order.arguments],
            "path": [in_guest(root) for root in self._import_path() if root != self._layout.packages],
            "own": [in_guest(part) + ("/" if part.is_dir() else "") for part in self._code.parts],
            "unsupplied": dict(causes),
        }

    def _run_guest(self, module: str, output: Path) -> dict[str, Any]:
        findings = self._exchange / "findings.json"
        findings.unlink(missing_ok=True)
        (self._exchange / "plan.json").write_text(json.dumps(self._plan))
        folders = [*self._layout.python_path, self._exchange]
        try:
            componentize(self._tools, self._world, f"berth_server.{module}", folders, output)
        except ComponentizeError:
            # A rehearsal ends with an error on purpose.
            if module != "rehearsal" or not findings.exists():
                raise
        found: dict[str, Any] = json.loads(findings.read_text())
        return found


def _installed_from_path(libraries: dict[str, packages.Package]) -> packages.Package:
    """A requirement that is a path or a URL does not give the package's name."""
    for package in libraries.values():
        if any(file.name == "direct_url.json" for file in package.files):
            return package
    raise BuildError("The requirement does not name a package.")
