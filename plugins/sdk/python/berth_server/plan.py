"""What the builder and the guest tell each other, through files in a folder that only the build has."""

import json
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path("/3")
APP = "/0"
PACKAGES = "/1"


@dataclass
class Plan:
    # The file to run as `__main__`, if any, and the package that it is part of.
    script: str | None
    package: str | None
    # `module:attribute`, or a global of the script. It names a function, a server or an ASGI app.
    target: str | None
    argv: list[str]
    # The working directory of an instance, and what to put first in `sys.path`.
    folder: str
    path: list[str]
    # The server's own files begin with one of these. All others are libraries.
    own: list[str]
    # For each top-level module that lacks native code, the cause.
    unsupplied: dict[str, str]

    # The rest is known after the rehearsal.
    # The script's statements that end before this line are safe to snapshot. With 0, not even the
    # import of its package, or of the target's module, is.
    first_unsafe_line: int = 0
    libraries: list[str] = field(default_factory=list)
    written_variables: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read() -> "Plan":
        return Plan(**json.loads((FOLDER / "plan.json").read_text()))

    def owns(self, file: str | None) -> bool:
        return file is not None and file.startswith(tuple(self.own))


def write_findings(**findings: object) -> None:
    (FOLDER / "findings.json").write_text(json.dumps(findings))
