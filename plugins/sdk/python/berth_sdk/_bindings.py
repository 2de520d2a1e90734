"""The plugin interface. Outside wasm, `_offline` has the same names, and `testing` fills them in."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.platform == "wasi":
    from wit_world.imports import host, kv, types
else:
    from ._offline import host, kv, types

__all__ = ["host", "kv", "types"]
