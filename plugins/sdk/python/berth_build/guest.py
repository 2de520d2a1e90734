"""Runs berth_server inside componentize-py: first its rehearsal, and then its snapshot."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import report
from .componentize import ComponentizeError, World, componentize
from .layout import Layout
from .native import Missing
from .source import Source
from .tools import Tools


@dataclass(frozen=True)
class Rehearsal:
    """What happened when the server was started without settings."""

    # Why it did not start, and the names of that exception's class and its bases.
    failure: str | None
    failure_kinds: list[str]
    first_unsafe_line: int
    own_files: list[str]
    libraries: list[str]
    variables: list[str]
    written_variables: dict[str, str]


@dataclass(frozen=True)
class Guest:
    tools: Tools
    world: World
    layout: Layout
    source: Source
    arguments: list[str]

    def rehearse(self, missing: list[Missing]) -> Rehearsal:
        return Rehearsal(**self._run("rehearsal", self._plan(missing), self.layout.root / "unused.wasm"))

    def snapshot(self, missing: list[Missing], rehearsal: Rehearsal, libraries: list[str], output: Path) -> set[str]:
        """Returns the packages that an instance may have to import again."""
        plan = self._plan(missing)
        plan["first_unsafe_line"] = rehearsal.first_unsafe_line
        plan["written_variables"] = rehearsal.written_variables
        plan["libraries"] = libraries
        return set(self._run("component", plan, output)["may_be_imported_again"])

    def _plan(self, missing: list[Missing]) -> dict[str, Any]:
        """berth_server's `Plan` explains the fields."""
        entry = self.source.entry
        script = entry.script and self._in_guest(entry.script)
        return {
            "script": script,
            "package": entry.package,
            "target": entry.target,
            "argv": [script or entry.label, *self.arguments],
            # A published server expects no folder in particular, but may write to the one that it gets.
            "folder": "/0" if self.source.code.owns(self.layout.app) else "/tmp",
            "path": [self._in_guest(root) for root in self.source.import_path() if root != self.layout.packages],
            "own": [self._in_guest(part) + ("/" if part.is_dir() else "") for part in self.source.code.parts],
            "unsupplied": {name: report.lack(each) for each in missing if each.cause for name in each.package.modules},
        }

    def _in_guest(self, path: Path) -> str:
        return "/" + path.relative_to(self.layout.root).as_posix()

    def _run(self, module: str, plan: dict[str, Any], output: Path) -> dict[str, Any]:
        with TemporaryDirectory() as name:
            exchange = Path(name)
            findings = exchange / "findings.json"
            (exchange / "plan.json").write_text(json.dumps(plan))
            try:
                folders = [*self.layout.python_path, exchange]
                componentize(self.tools, self.world, f"berth_server.{module}", folders, output)
            except ComponentizeError:
                # A rehearsal ends with an error on purpose.
                if module != "rehearsal" or not findings.exists():
                    raise
            return dict(json.loads(findings.read_text()))
