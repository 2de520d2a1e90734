"""Decides how a server is started."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from .code import Code
from .imports import module_name, parse
from .process import BuildError

SERVER_MODULES = ("mcp.server", "fastmcp.FastMCP", "fastmcp.server", "fastapi_mcp")
SERVER_CLASSES = ("FastMCP", "MCPServer", "Server", "FastApiMCP")
NOT_THE_SERVER = re.compile(r"(^|/)(tests?|examples?|docs?)/|(^|/)(test_[^/]*|[^/]*_test|conftest|setup)\.py$")


@dataclass(frozen=True)
class Entry:
    """The guest's `Plan` explains the fields."""

    label: str
    script: Path | None = None
    package: str | None = None
    target: str | None = None
    # A further folder to import from.
    root: Path | None = None


def choose(code: Code, base: Path, scripts: dict[str, str], name: str, wanted: str | None) -> Entry:
    """Files are named relative to `base`. `name` is the project's or the package's."""
    if wanted:
        if entry := _named(code, base, scripts, wanted):
            return entry
        problem = f"There is no script, module or file {wanted}."
        raise BuildError(_with_candidates(problem, list(scripts) or _server_files(code, base)))
    candidates = _likely_scripts(code, scripts, name) or _server_files(code, base)
    if not candidates:
        raise BuildError("Found no MCP server: no script or file uses mcp.server or fastmcp. Name one with --entry.")
    if len(candidates) > 1:
        raise BuildError(_with_candidates("There are several ways to start a server.", candidates))
    return choose(code, base, scripts, name, candidates[0])


def _with_candidates(problem: str, candidates: list[str]) -> str:
    choices = "".join(f"\n  --entry {each}" for each in candidates)
    return f"{problem} Choose one:{choices}" if candidates else problem


def _named(code: Code, base: Path, scripts: dict[str, str], wanted: str) -> Entry | None:
    # A script's target may end in extras, as in "tool:main [cli]".
    place, _, attribute = scripts.get(wanted, wanted).partition("[")[0].replace(" ", "").partition(":")
    if place.endswith(".py"):
        file = (base / place).resolve()
        return _file(code, wanted, file, attribute) if file.is_file() and code.owns(file) else None
    if attribute:
        return Entry(wanted, target=f"{place}:{attribute}") if code.find(place) else None
    if module := code.find(f"{place}.__main__") or code.find(place):
        is_package = module.name in ("__main__.py", "__init__.py")
        return Entry(wanted, module, place if is_package else place.rpartition(".")[0] or None)
    return None


def _file(code: Code, label: str, file: Path, attribute: str) -> Entry:
    root = code.root_of(file)
    is_relative = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(parse(file)))
    if is_relative and root == file.parent:
        root = root.parent
    module = module_name(file.relative_to(root))
    if attribute and all(part.isidentifier() for part in module.split(".")):
        return Entry(label, target=f"{module}:{attribute}", root=root)
    if is_relative:
        return Entry(label, file, ".".join(file.parent.relative_to(root).parts), attribute or None, root)
    return Entry(label, file, None, attribute or None, file.parent)


def _likely_scripts(code: Code, scripts: dict[str, str], name: str) -> list[str]:
    if name in scripts:
        return [name]
    distinct = {target: script for script, target in reversed(scripts.items())}
    files = {script: code.find(target.partition(":")[0].strip()) for target, script in distinct.items()}
    serving = [script for script, file in files.items() if file and _imports_server(code, file)]
    return sorted(serving) or ([] if _has_server_file(code) else sorted(files))


def _has_server_file(code: Code) -> bool:
    return any(_defines_server(file) for file in code.files())


def _server_files(code: Code, base: Path) -> list[str]:
    files = [file for file in code.files() if not NOT_THE_SERVER.search(file.relative_to(base).as_posix())]
    programs = [file for file in files if _is_program(file) and _imports_server(code, file)]
    # A package's __main__ is its front door, whichever of its modules can also be run.
    programs = [file for file in programs if file.name == "__main__.py"] or programs
    chosen = programs or [file for file in files if _defines_server(file)]
    return [file.relative_to(base).as_posix() for file in chosen]


def _imports_server(code: Code, file: Path) -> bool:
    return any(name.startswith(SERVER_MODULES) for name in code.reach([file])[1])


def _is_program(file: Path) -> bool:
    statements = parse(file).body
    has_guard = any(isinstance(each, ast.If) and "__main__" in ast.unparse(each.test) for each in statements)
    runs = any(isinstance(each, ast.Expr) and re.match(r"\w+\.run\(", ast.unparse(each)) for each in statements)
    return has_guard or runs or file.name == "__main__.py"


def _defines_server(file: Path) -> bool:
    values = [each.value for each in parse(file).body if isinstance(each, ast.Assign | ast.AnnAssign)]
    called = [ast.unparse(value.func) for value in values if isinstance(value, ast.Call)]
    return any(part in SERVER_CLASSES for name in called for part in re.split(r"\W", name))
