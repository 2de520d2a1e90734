"""Runs inside componentize-py, and copies its standard library out as bytecode."""

import marshal
import sys
from importlib.util import MAGIC_NUMBER
from pathlib import Path

SOURCE = Path("/python")
TARGET = Path("/1")
# These need a screen or a shell, or serve only to develop Python.
USELESS = ("test", "idlelib", "tkinter", "turtle", "ensurepip", "venv", "pydoc_data", "config-", "__phello__")
# PEP 552's header for bytecode that is never compared with its source.
UNCHECKED = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

for file in sorted(SOURCE.rglob("*.py")):
    relative = file.relative_to(SOURCE)
    if not relative.parts[0].startswith(USELESS):
        output = TARGET / relative.with_suffix(".pyc")
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(UNCHECKED + marshal.dumps(compile(file.read_bytes(), str(file), "exec")))

(TARGET / "finished").touch()
sys.exit("The snapshot is not needed.")
