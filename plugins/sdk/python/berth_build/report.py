"""Tells the user what will differ from running the program natively."""

import textwrap
from collections.abc import Iterable

from .native import Missing
from .packages import Package
from .process import BuildError, say

DEFAULT_UPLOAD_LIMIT = 128 << 20

UNAVAILABLE = {
    "start processes": ("subprocess", "multiprocessing", "asyncio.subprocess", "asyncio.create_subprocess_exec"),
    "open sockets": ("socket", "smtplib", "imaplib", "ftplib", "websockets"),
}


def native_modules(missing: list[Missing]) -> None:
    if needed := [each for each in missing if each.cause]:
        say("Native modules that berth cannot supply. Code that uses one fails, unless --wheels has it for WASI:")
        for each in needed:
            say(f"  {_names(each.modules)} ({each.package.name} {each.package.version}): {each.cause}")
    if optional := [name for each in missing if not each.cause for name in each.modules]:
        say(f"Native modules left out, because their packages can be imported without them: {_names(optional)}")


def _names(modules: Iterable[str]) -> str:
    return ", ".join(sorted(modules))


def lack(missing: Missing) -> str:
    return f"{missing.package.name} has native code that berth could not supply ({missing.cause})"


def require_native_modules(missing: list[Missing]) -> None:
    """No server can do without pydantic, so there is no point in going on."""
    for each in missing:
        if each.cause and each.package.name == "pydantic-core":
            name = f"{each.package.name} {each.package.version}"
            raise BuildError(f"Could not build {name}: {each.cause}. Or give a WASI wheel of it with --wheels.")


def sdk(libraries: dict[str, Package]) -> str:
    found = [f"{name} {libraries[name].version}" for name in ("fastmcp", "mcp") if name in libraries]
    return " and ".join(found) or "no MCP SDK"


def size(total: int) -> None:
    if total > DEFAULT_UPLOAD_LIMIT:
        say(f"The plugin has about {total >> 20} MiB. The daemon needs a larger --max-upload-bytes than its default.")


def variables(names: set[str]) -> None:
    if names:
        say(f"The server reads these variables. Give each that it needs as config or a secret: {_names(names)}")
    else:
        say("The server's code names no environment variable.")


def differences(failure: str | None, imported: set[str]) -> None:
    for feature, modules in UNAVAILABLE.items():
        if used := imported.intersection(modules):
            say(f"The server imports {_names(used)}, but a plugin cannot {feature}.")
    if failure:
        say("The server did not start in the build, which has no settings, network or /tmp. It may at its upload:")
        say(textwrap.indent(failure, "  "))
    say("Memory and /tmp belong to one instance, which berth may drop at any time. Other files are read-only.")
    say("Hidden files, such as .env, are left out. HTTP reaches only the plugin's allowed_hosts.")
