"""Puts the server's own code in place, and finds out how it is started."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import entry
from .code import Code
from .entry import Entry
from .installer import Installer
from .layout import Layout
from .packages import Package, name_in
from .process import BuildError
from .project import Project

ONLY_IN_MCP_1 = re.compile(
    rb"mcp\.server\.fastmcp|from mcp\.server import .*FastMCP|from mcp\S* import .*McpError|@[\w.]+\.call_tool\("
)
ONLY_IN_MCP_2 = re.compile(rb"mcp\.server\.mcpserver|from mcp\S* import .*MCP(Server|Error)|on_call_tool=")


@dataclass(frozen=True)
class Source:
    code: Code
    entry: Entry

    def import_path(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, [self.entry.root, *self.code.roots])))

    def main_file(self) -> Path | None:
        module = (self.entry.target or "").partition(":")[0]
        return self.entry.script or Code(self.import_path(), []).find(module)

    def is_own_module(self, module: str) -> bool:
        top = module.partition(".")[0]
        paths = [root / name for root in self.import_path() for name in (top, f"{top}.py")]
        return any(path.exists() and self.code.owns(path) for path in paths)

    def is_for_mcp_1(self) -> bool:
        texts = [file.read_bytes() for file in self.code.files()]
        return any(map(ONLY_IN_MCP_1.search, texts)) and not any(map(ONLY_IN_MCP_2.search, texts))


def from_project(project: Project, wanted: str | None, layout: Layout, installer: Installer) -> Source:
    app = layout.app
    project.copy_to(app)
    scripts = project.scripts() | project.install_itself(installer, app, layout.packages)
    code = Code([root for root in (app, app / "src", layout.packages) if root.is_dir()], [app])
    declared = project.fastmcp_settings().get("source", {})
    wanted = wanted or ":".join(filter(None, [declared.get("path"), declared.get("entrypoint")]))
    return Source(code, entry.choose(code, app, scripts, project.name, wanted.removeprefix(f"{project.folder}/")))


def from_package(requirement: str, wanted: str | None, layout: Layout, installed: dict[str, Package]) -> Source:
    package = installed.get(name_in(requirement)) or _installed_from_path(installed)
    tops = {layout.packages / file.parts[0] for file in package.files if file.suffix == ".py"}
    code = Code([layout.packages], sorted(tops))
    return Source(code, entry.choose(code, layout.packages, package.scripts, package.name, wanted))


def _installed_from_path(installed: dict[str, Package]) -> Package:
    """A requirement that is a path or a URL does not give the package's name."""
    for package in installed.values():
        if any(file.name == "direct_url.json" for file in package.files):
            return package
    raise BuildError("The requirement does not name a package.")
