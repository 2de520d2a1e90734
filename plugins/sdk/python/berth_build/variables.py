"""Finds the environment variables that source code reads, including those that it reads only in a handler."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .imports import parse

READING_FUNCTION = re.compile(r"(^|\.)(getenv|environ\.(get|setdefault|pop))$")
NAME = re.compile(r"[A-Za-z_]\w*")
UPPER_CASE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")


def read_by(files: Iterable[Path]) -> set[str]:
    trees = [parse(file) for file in files]
    constants = {name: value for tree in trees for name, value in _constants(tree)}
    found = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        for key in _keys(node):
            name = key.value if isinstance(key, ast.Constant) else constants.get(ast.unparse(key).rpartition(".")[2])
            if isinstance(name, str) and NAME.fullmatch(name):
                found.add(name)
    return found


def _constants(tree: ast.Module) -> Iterator[tuple[str, object]]:
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
            yield ast.unparse(statement.targets[0]), statement.value.value


def _keys(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and _is_environ(node.value):
        yield node.slice
    elif isinstance(node, ast.Compare) and _is_environ(node.comparators[0]):
        yield node.left
    elif isinstance(node, ast.Call):
        # click and typer name an option's variable so.
        yield from (keyword.value for keyword in node.keywords if keyword.arg == "envvar")
        if node.args and _reads(ast.unparse(node.func), node.args[0]):
            yield node.args[0]


def _reads(function: str, argument: ast.expr) -> bool:
    """A program's own helper, such as `require_env("API_KEY")`, is known by its name and its argument's."""
    is_variable = isinstance(argument, ast.Constant) and UPPER_CASE_NAME.fullmatch(str(argument.value))
    return bool(READING_FUNCTION.search(function) or (is_variable and "env" in function.lower()))


def _is_environ(node: ast.expr) -> bool:
    return ast.unparse(node).rpartition(".")[2] == "environ"
