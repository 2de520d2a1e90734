"""The host's interfaces. Outside wasm, `offline` has the same names, for tests to fill in."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.platform == "wasi":
    from componentize_py_types import Err
    from wit_world.imports import environment, http
else:
    from .offline import Err, environment, http

__all__ = ["Err", "environment", "http"]
