"""Reads an ordinary Python project, and copies it for the component. The project itself is not changed."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .files import read_text, read_toml
from .installer import Installer, Requirements, Resolution
from .packages import installed, name_in
from .process import BuildError, say

NOT_FOR_THE_PLUGIN = {"__pycache__", "node_modules", "berth-data"}
BUILD_OUTPUT = {"build", "dist", "htmlcov"}
# A requirement that names the project itself, as `pip freeze` and `uv export` write it.
ITSELF = re.compile(r"^(-e\s+)?\./?\s*$", re.MULTILINE)
SCRIPT_METADATA = re.compile(r"^# /// script$\n((?:^#(?: .*)?$\n)+?)^# ///$", re.MULTILINE)


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._settings = read_toml(folder / "pyproject.toml")
        self._poetry = self._settings.get("tool", {}).get("poetry", {})
        self.name = str(self._settings.get("project", self._poetry).get("name", ""))

    def copy_to(self, target: Path) -> None:
        private = self._ignored_by_git()

        def ignore(name: str, entries: list[str]) -> list[str]:
            paths = [Path(name, entry) for entry in entries]
            return [path.name for path in paths if path in private or self._is_left_out(path)]

        shutil.copytree(self.folder, target, ignore=ignore, dirs_exist_ok=True, ignore_dangling_symlinks=True)

    def _ignored_by_git(self) -> set[Path]:
        """These may be private. Modules are not among them, since generated ones are usually ignored."""
        if not shutil.which("git"):
            return set()
        command = ["git", "ls-files", "--others", "--ignored", "--exclude-standard", "-z"]
        # Outside a repository nothing is printed.
        printed = subprocess.run(command, cwd=self.folder, capture_output=True, check=False).stdout
        paths = (self.folder / os.fsdecode(name) for name in printed.split(b"\0") if name)
        return {path for path in paths if path.suffix != ".py"}

    def _is_left_out(self, path: Path) -> bool:
        # Hidden files include .env, whose secrets must not be built in.
        if path.name.startswith(".") or path.name in NOT_FOR_THE_PLUGIN or path.suffix in (".env", ".egg-info"):
            return True
        if path.parent == self.folder and (path.name in BUILD_OUTPUT or path.suffix == ".wasm"):
            return not (path / "__init__.py").exists()
        if path.is_dir():
            is_cycle = path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())
            return is_cycle or (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
        return not path.is_file()

    def scripts(self) -> dict[str, str]:
        scripts = self._poetry.get("scripts", {}) | self._settings.get("project", {}).get("scripts", {})
        return {name: target for name, target in scripts.items() if isinstance(target, str)}

    def fastmcp_settings(self) -> dict[str, Any]:
        file = self.folder / "fastmcp.json"
        try:
            return dict(json.loads(read_text(file))) if file.exists() else {}
        except (ValueError, TypeError) as error:
            raise BuildError(f"{file} is not a JSON object: {error}") from None

    def requirements(self, scratch: Path) -> Requirements:
        lines = list(self.fastmcp_settings().get("environment", {}).get("dependencies") or [])
        listed = self.folder / "requirements.txt"
        listed_text = ITSELF.sub("", read_text(listed)) if listed.exists() else ""
        project_file = None
        if self._settings.get("project", {}).get("dependencies"):
            project_file = self.folder / "pyproject.toml"
        elif self._is_package():
            # Its build backend has to run, which leaves files behind.
            self.copy_to(scratch / "project")
            project_file = scratch / "project" / ("pyproject.toml" if self._settings else "setup.py")
        if not self._settings.get("project", {}).get("dependencies"):
            lines.append(listed_text)
        if not project_file and not listed_text:
            lines += [each for file in sorted(self.folder.glob("*.py")) for each in _script_dependencies(file)]
        pinned = re.findall(r"^[\w.-]+==[\w.]+", listed_text, re.MULTILINE)
        return Requirements("\n".join(lines), project_file, self._locked() or pinned)

    def _is_package(self) -> bool:
        if self._poetry.get("package-mode") is False:
            return False
        has_name = "project" in self._settings or "name" in self._poetry
        return (self.folder / "setup.py").exists() or ("build-system" in self._settings and has_name)

    def _locked(self) -> list[str]:
        for name in ("uv.lock", "poetry.lock", "pdm.lock"):
            if packages := read_toml(self.folder / name).get("package"):
                return [f"{each['name']}=={each['version']}" for each in packages if "version" in each]
        return []

    def install_itself(self, installer: Installer, app: Path, packages: Path) -> dict[str, str]:
        """Adds the project's metadata and generated files, and returns its scripts.

        Its modules stay where they are, as in an editable install, so that they find the files around them.
        """
        if not self._is_package():
            return {}
        with TemporaryDirectory() as name:
            source = Path(name, "source")
            target = Path(name, "installed")
            self.copy_to(source)
            try:
                installer.install(Resolution([], [str(source)]), target)
            except BuildError as error:
                say(f"{error}\nGoing on with the project's files alone.")
                return {}
            scripts = {key: value for package in installed(target).values() for key, value in package.scripts.items()}
            for entry in target.iterdir():
                home = next((root for root in (app / "src", app) if (root / entry.name).exists()), packages)
                if entry.is_dir():
                    shutil.copytree(entry, home / entry.name, dirs_exist_ok=True)
                else:
                    shutil.copy(entry, home)
        return scripts


def _script_dependencies(file: Path) -> list[str]:
    """Returns those of a PEP 723 comment."""
    found = SCRIPT_METADATA.search(file.read_text("utf-8-sig", "replace"))
    try:
        settings = tomllib.loads(re.sub(r"^# ?", "", found[1], flags=re.MULTILINE)) if found else {}
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"The script metadata in {file} is not valid TOML: {error}") from None
    return [each for each in settings.get("dependencies", []) if name_in(each)]
