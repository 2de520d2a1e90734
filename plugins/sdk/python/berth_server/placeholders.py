"""Lets a server start although it imports a package whose native code is missing.

Such a package is often needed only by a feature that is not in use: the MCP SDK imports `cryptography`
for OAuth. A module that fails to load becomes a placeholder, which raises when it is used.
"""

import dis
import sys
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, NoReturn

_causes: dict[str, str] = {}
# The packages whose real modules are being imported.
_trying: set[str] = set()
# Those that have a placeholder. Their further modules would load on top of it, and then misbehave.
_broken: set[str] = set()
_is_own: Callable[[str], bool]


def install(causes: Mapping[str, str], is_own: Callable[[str], bool]) -> None:
    """`is_own` tells the server's files from its libraries'."""
    global _is_own
    _is_own = is_own
    _causes.update(causes)
    sys.meta_path.insert(0, _Finder)


def _refuse(name: str) -> NoReturn:
    raise ImportError(f"{name} cannot be used in a berth plugin: {_causes[name.partition('.')[0]]}")


class _Unusable(ABCMeta):
    """Its classes can be subclassed, caught and named in annotations, but not called."""

    def __getattr__(cls, name: str) -> Any:
        return _attribute(f"{cls.__module__}.{cls.__name__}", name)

    def __call__(cls, *args: object, **kwargs: object) -> Any:
        base = next(each for each in cls.__mro__ if each.__module__.partition(".")[0] in _causes)
        # A library fills its tables as it is imported, say with a cipher for each algorithm.
        if _library_is_being_imported():
            return base
        _refuse(f"{base.__module__}.{base.__name__}")

    def __getitem__(cls, key: object) -> Any:
        return cls


def _attribute(owner: str, name: str) -> Any:
    if name.startswith(("__", "_abc", "_is_")):
        raise AttributeError(name)
    return _Unusable(name, (Exception,), {"__module__": owner})


def _library_is_being_imported() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and not _is_own(frame.f_code.co_filename)


class _Placeholder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        value = _attribute(self.__name__, name)
        setattr(self, name, value)
        return value


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package in _trying or package not in _causes or _importer_copes(name):
            return None
        return ModuleSpec(name, _Loader())  # type: ignore[arg-type]


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        package = name.partition(".")[0]
        if package in _broken or not _import_real(name, package):
            _broken.add(package)
            module.__class__ = _Placeholder
            module.__path__ = []
            sys.modules[name] = module


def _import_real(name: str, package: str) -> bool:
    del sys.modules[name]
    _trying.add(package)
    try:
        import_module(name)
    except Exception:
        return False
    finally:
        _trying.remove(package)
    return True


def _importer_copes(name: str) -> bool:
    """Whether the importing package is in a `try` block, and so has another way if the import fails."""
    importer = None
    frame: FrameType | None = sys._getframe(2)
    while frame:
        if not frame.f_code.co_filename.startswith("<frozen"):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            importer = importer or package
            if package != importer:
                return False
            # A call of `find_spec` only asks whether the module is there.
            if package in ("importlib", name.partition(".")[0]) or _is_in_try(frame):
                return True
            if frame.f_code.co_name != "<module>":
                return False
        frame = frame.f_back
    return False


def _is_in_try(frame: FrameType) -> bool:
    entries = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)
