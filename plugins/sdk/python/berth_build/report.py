"""Tells the user what will differ from running the program natively."""

from .native import Missing
from .process import say


def native_modules(missing: list[Missing]) -> None:
    if needed := [each for each in missing if each.cause]:
        say("Native modules that berth cannot supply. Code that uses one fails, unless --wheels has it for WASI:")
        for each in needed:
            say(f"  {_names(each.modules)} ({each.package.name} {each.package.version}): {each.cause}")
    if optional := [name for each in missing if not each.cause for name in each.modules]:
        say(f"Native modules left out, because their packages can be imported without them: {_names(optional)}")


def _names(modules: list[str]) -> str:
    return ", ".join(sorted(modules))
