"""Reads a project's files, whichever editor wrote them."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from .process import BuildError


def read_text(file: Path) -> str:
    try:
        # PowerShell's `pip freeze > requirements.txt` writes UTF-16.
        is_utf16 = file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return file.read_text("utf-16" if is_utf16 else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise BuildError(f"Could not read {file}: {error}") from None


def read_toml(file: Path) -> dict[str, Any]:
    """A missing file counts as empty."""
    try:
        return tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"{file} is not valid TOML: {error}") from None
