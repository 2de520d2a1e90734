"""Adapts a library right after it is imported, and supplies stand-ins for modules that WASI lacks."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Adapter = Callable[[Any], None]

_adapters: dict[str, list[Adapter]] = {}
_standins: set[str] = set()


def install(adapters: Mapping[str, str], standins: Collection[str]) -> None:
    _standins.update(standins)
    for library, adapter in adapters.items():
        when_imported(library, named(adapter))


def named(adapter: str) -> Adapter:
    """`adapter` is `module` or `module:function` in this package. The function defaults to `adapt`."""
    module, _, function = adapter.partition(":")

    def adapt(library: ModuleType) -> None:
        getattr(importlib.import_module(f"{__package__}.{module}"), function or "adapt")(library)

    return adapt


def when_imported(name: str, adapt: Adapter) -> Callable[[], None]:
    """Calls `adapt(module)` whenever the module has run, and now if it already has. Returns a way to stop that."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if name in sys.modules:
        adapt(sys.modules[name])
    _adapters.setdefault(name, []).append(adapt)
    return lambda: _adapters[name].remove(adapt)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _standins:
            return ModuleSpec(name, _StandIn())  # type: ignore[arg-type]
        if name not in _adapters:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = spec.loader and _Adapting(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _StandIn:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module(f"{__package__}.standins.{name}")


class _Adapting:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for adapt in tuple(_adapters[name]):
            adapt(sys.modules[name])
