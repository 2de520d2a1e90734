"""The module to give to componentize-py: it exports the `plugin` of the module `app`."""

import gc
import importlib
import io
import sys

import wit_world
from wit_world.imports import berth_plugin_types as wit

from . import Plugin, _step
from ._json import dumps

_plugin = getattr(importlib.import_module("app"), "plugin", None)
if not isinstance(_plugin, Plugin):
    raise TypeError("app.py must define `plugin = Plugin()`")
_registry = _plugin.registry

# An instance never exits, so a block buffer would hold back what print() wrote.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)

# Instances share the pages of the build's snapshot until they write them, as a collection would.
gc.freeze()


class WitWorld(wit_world.WitWorld):
    def describe(self) -> str:
        return dumps(_registry.manifest())

    def handle(self, request: wit.Request) -> wit.Outcome:
        return _step.run(_registry, request)
