"""Watches which environment variables are read during the build, where the plugin's are not yet known."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from berth_runtime import imports, instance

from .plan import Plan

# Stands for a name when the whole environment is read.
EVERYTHING = "*"


@dataclass(frozen=True)
class Read:
    name: str
    # The module whose code read it, and whether that is the server's own.
    reader: str
    by_own_code: bool
    # The library that was being imported meanwhile, or None if the server's own code was running.
    library: str | None


listeners: list[Callable[[Read], None]] = []
written: dict[str, str] = {}


def watch(plan: Plan) -> None:
    def note(name: str, reader: str | None = None) -> None:
        if instance.started:
            return
        frames = list(stack())
        reader = reader or next(filter(_is_reader, map(module_of, frames)), "")
        if name != EVERYTHING or not reader.startswith("pydantic_settings"):
            own = plan.owns(getattr(sys.modules.get(reader), "__file__", None))
            for listener in listeners:
                listener(Read(name, reader, own, library_being_imported(plan, frames)))

    class Watched(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> str:
            if name not in written:
                note(name)
            return str(super().__getitem__(name))

        def __iter__(self) -> Iterator[str]:
            note(EVERYTHING)
            names: Iterator[str] = super().__iter__()
            return names

        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, value)
            written[name] = value

    def adapt_settings(module: Any) -> None:
        """pydantic-settings copies the environment, and looks its fields up in the copy."""
        source = module.EnvSettingsSource
        names_of_field = source._extract_field_info

        def noting(self: Any, *args: object) -> Any:
            found = names_of_field(self, *args)
            for _, name, _ in found:
                note(name.upper(), self.settings_cls.__module__)
            return found

        source._extract_field_info = noting

    os.environ.__class__ = Watched
    imports.when_imported("pydantic_settings", adapt_settings)


def stack() -> Iterator[FrameType]:
    frame = sys._getframe().f_back
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def library_being_imported(plan: Plan, frames: list[FrameType]) -> str | None:
    for frame in frames:
        if plan.owns(frame.f_code.co_filename):
            return None
        package = module_of(frame).partition(".")[0]
        if frame.f_code.co_name == "<module>" and package != __package__:
            return package
    return None


def _is_reader(module: str) -> bool:
    return module not in ("os", "collections.abc", "_collections_abc", __name__)
