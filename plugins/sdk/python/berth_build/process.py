"""Runs other programs, and tells the user what happens."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

QUOTED_LINES = 25


class BuildError(Exception):
    """A failure whose message is all that the user needs to see."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(
    *command: str | Path,
    doing: str,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> str:
    """Returns what the command printed. `doing` completes the sentence "Could not ..."."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise BuildError(f"Could not {doing}: {command[0]}: {error.strerror}") from None
    if done.returncode != 0:
        lines = (done.stderr.strip() or done.stdout.strip()).splitlines()
        raise BuildError("\n".join([f"Could not {doing}:", *lines[-QUOTED_LINES:]]))
    return done.stdout
