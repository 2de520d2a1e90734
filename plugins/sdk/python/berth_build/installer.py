"""Resolves and installs dependencies with uv, for the interpreter in the component."""

import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from .packages import PLATFORM, name_in
from .process import BuildError, say
from .tools import PYTHON, Tools

FOR_COMPONENT = ("--python-version", PYTHON, "--python-platform", PLATFORM)

# Older releases of these have native code that cannot be compiled for the component's Python.
OLDEST = {"pydantic": (2, 12), "rpds-py": (0, 27), "jiter": (0, 11)}


@dataclass(frozen=True)
class Requirements:
    # In the format of requirements.txt.
    text: str = ""
    # A pyproject.toml, setup.py or setup.cfg whose dependencies to add.
    project_file: Path | None = None
    # Such as "name==1.0", from a lock file. They yield to any requirement.
    preferred: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Resolution:
    index_options: list[str]
    pins: list[str]

    def version_of(self, name: str) -> tuple[int, ...]:
        """Empty if there is no such package."""
        versions = [pin.partition("==")[2] for pin in self.pins if name_in(pin) == name]
        return tuple(int(number) for version in versions for number in re.findall(r"\d+", version))


class Installer:
    """Paths in requirements are relative to `folder`."""

    def __init__(self, tools: Tools, folder: Path, wheels: list[Path]) -> None:
        self._tools = tools
        self._folder = folder
        self._options = ["--python", sys.executable, *(f"--find-links={each}" for each in wheels)]

    def resolve(self, requirements: Requirements) -> Resolution:
        resolution = self._compile(requirements)
        too_old = [name for name, oldest in OLDEST.items() if _is_too_old(resolution.version_of(name), oldest)]
        if not too_old:
            return resolution
        say(f"Using a newer {' and '.join(too_old)} than the project asks for, because berth has Python {PYTHON}")
        loose = [name_in(pin) if "==" in pin else pin for pin in resolution.pins]
        overrides = [f"{name}>={'.'.join(map(str, OLDEST[name]))}" for name in too_old]
        pinned = [pin for pin in resolution.pins if "==" in pin]
        return self._compile(Requirements("\n".join(resolution.index_options + loose), preferred=pinned), overrides)

    def install(self, resolution: Resolution, target: Path) -> None:
        def install_pins(pins: list[str], *options: str) -> None:
            text = "\n".join(resolution.index_options + pins)
            doing = f"install {', '.join(pins)}"
            self._pip("install", "-r", "-", "--no-deps", "--target", target, *options, doing=doing, stdin=text)

        def install_without_wheel(pin: str) -> None:
            try:
                # Taken or built for this machine's Python, it has the same Python files.
                install_pins([pin])
            except BuildError:
                # It may require a newer Python than this machine's, or be newer than uv's copy of the index.
                install_pins([pin], *FOR_COMPONENT, "--refresh")

        try:
            install_pins(resolution.pins, *FOR_COMPONENT, "--no-build")
        except BuildError:
            for pin in resolution.pins:
                try:
                    install_pins([pin], *FOR_COMPONENT, "--no-build")
                except BuildError:
                    install_without_wheel(pin)
        shutil.rmtree(target / "bin", ignore_errors=True)
        (target / ".lock").unlink(missing_ok=True)

    def _compile(self, requirements: Requirements, overrides: list[str] | None = None) -> Resolution:
        with TemporaryDirectory() as name:
            files = {"output-file": requirements.preferred, "constraints": requirements.constraints}
            files["overrides"] = overrides or []
            for option, lines in files.items():
                Path(name, f"{option}.txt").write_text("\n".join(lines))
            options = [f"--{option}={name}/{option}.txt" for option in files]
            options += ["--no-annotate", "--no-header", "--emit-index-url", *FOR_COMPONENT]
            inputs = [str(requirements.project_file)] if requirements.project_file else []
            doing = f"resolve the dependencies for Python {PYTHON}"
            self._pip("compile", "-", *inputs, *options, doing=doing, stdin=requirements.text)
            output = Path(name, "output-file.txt").read_text()
        # An editable install would point to a folder that the component does not have.
        lines = [line.removeprefix("-e ") for line in output.splitlines() if line.strip()]
        return Resolution([each for each in lines if each[0] == "-"], [each for each in lines if each[0] != "-"])

    def _pip(self, *arguments: str | Path, doing: str, stdin: str) -> None:
        self._tools.uv("pip", *arguments, *self._options, doing=doing, cwd=self._folder, stdin=stdin)


def _is_too_old(version: tuple[int, ...], oldest: tuple[int, ...]) -> bool:
    """An earlier major version is another matter: the program depends on its API."""
    return version[:1] == oldest[:1] and version < oldest
