"""The snapshot assumes that the variables read while it was made are unset. This handles one that is set.

The modules that read it, and those that depend on them, are dropped, so that the server imports them again.
"""

import os
import sys
from collections import defaultdict
from types import FunctionType, ModuleType

from .plan import Plan
from .variables import EVERYTHING, Read

# Stands for the server's own modules.
OWN = ""

_readers: defaultdict[str, set[str]] = defaultdict(set)
_values: dict[str, str | None] = {}
_stale: dict[str, set[str]] = {}


def note(read: Read) -> None:
    if read.name != EVERYTHING:
        _readers[read.name].add(read.library or OWN)


def settle(plan: Plan) -> set[str]:
    """Works out what each variable would make stale. Returns all those packages."""
    libraries = _libraries(plan)
    # A native module can be initialised only once, and the standard library's are adapted in place.
    fixed = {name for name, modules in libraries.items() if any(map(_is_native, modules))}
    fixed |= {*sys.stdlib_module_names, "berth_runtime", "berth_server", "pydantic"}
    uses = {name: _packages_used_by(modules) for name, modules in libraries.items() if name not in fixed}
    for name, readers in list(_readers.items()):
        stale = readers - fixed
        while more := {user for user, used in uses.items() if used & stale} - stale:
            stale |= more
        if stale:
            _stale[name] = stale
            _values[name] = os.environ.get(name)
    return set().union(*_stale.values())


def drop_stale_modules(plan: Plan) -> bool:
    """Returns whether the server's own modules were dropped. They are whenever any is."""
    # pydantic-settings ignores case, and reads NAME__FIELD for a nested model.
    present = {name.upper().partition("__")[0]: value for name, value in os.environ.items()} | dict(os.environ)
    changed = [name for name, value in _values.items() if present.get(name) != value]
    if not changed:
        return False
    stale = set().union(*(_stale[name] for name in changed))
    if libraries := sorted(stale - {OWN}):
        print(f"Importing {', '.join(libraries)} again, to apply {', '.join(changed)}.", file=sys.stderr)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in stale or plan.owns(_file_of(module)):
            del sys.modules[name]
    return True


def _file_of(module: object) -> str | None:
    # Not `getattr`, which would make a lazy module load.
    file: str | None = getattr(module, "__dict__", {}).get("__file__")
    return file


def _is_native(module: ModuleType) -> bool:
    return (_file_of(module) or "").endswith(".so")


def _libraries(plan: Plan) -> dict[str, list[ModuleType]]:
    libraries = defaultdict(list)
    for name, module in list(sys.modules.items()):
        if _file_of(module) and not plan.owns(_file_of(module)):
            libraries[name.partition(".")[0]].append(module)
    return libraries


def _packages_used_by(modules: list[ModuleType]) -> set[str]:
    used = set()
    for module in modules:
        for value in list(vars(module).values()):
            kind = type(value)
            if issubclass(kind, ModuleType):
                used.add(vars(value).get("__name__"))
            else:
                used.add(getattr(value if issubclass(kind, type | FunctionType) else kind, "__module__", None))
    return {name.partition(".")[0] for name in used if isinstance(name, str)}
