"""How the builder finds a project's entry point, and what it says when it cannot. These compile nothing."""

import zipfile
from pathlib import Path

import pytest
from support.berth import run_build

SERVER = "from mcp.server.mcpserver import MCPServer\nmcp = MCPServer('x')\n"
PROGRAM = SERVER + "if __name__ == '__main__':\n    mcp.run()\n"
REQUIREMENTS = {"requirements.txt": "mcp==2.4.1\n"}
TWO_SCRIPTS = """
[project]
name = "pair"
version = "1"
dependencies = ["mcp==2.4.1"]
scripts = { north = "pair.north:main", south = "pair.south:main", migrate = "pair.migrate:main" }
"""


def failure(folder: Path, files: dict[str, str], *arguments: str | Path) -> str:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    done = run_build(folder, *arguments)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def candidates(message: str) -> list[str]:
    return [line.split()[1] for line in message.splitlines() if line.startswith("  --entry")]


def test_lists_the_files_that_start_a_server(tmp_path: Path) -> None:
    client = "from mcp import ClientSession\nif __name__ == '__main__':\n    pass\n"
    files = {"a.py": PROGRAM, "app/b.py": PROGRAM, "client.py": client, "tests/test_a.py": PROGRAM}
    assert candidates(failure(tmp_path, REQUIREMENTS | files)) == ["a.py", "app/b.py"]


def test_lists_the_scripts_that_start_a_server(tmp_path: Path) -> None:
    modules = {"__init__": "", "north": SERVER, "south": "from . import north\n", "migrate": "import sqlite3\n"}
    files = {f"src/pair/{name}.py": text for name, text in modules.items()}
    assert candidates(failure(tmp_path, {"pyproject.toml": TWO_SCRIPTS} | files)) == ["north", "south"]


@pytest.mark.parametrize("entry", ["absent", "absent.py", "absent:main", "../outside.py"])
def test_an_unknown_entry_gets_the_candidates(tmp_path: Path, entry: str) -> None:
    (tmp_path / "outside.py").write_text(PROGRAM)
    message = failure(tmp_path / "project", REQUIREMENTS | {"server.py": SERVER}, "--entry", entry)
    assert f"There is no script, module or file {entry}." in message
    assert candidates(message) == ["server.py"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (REQUIREMENTS | {"main.py": "print('hello')\n"}, "Found no MCP server"),
        ({"requirements.txt": "six\n", "server.py": PROGRAM}, "does not depend on mcp"),
        ({"requirements.txt": "mcp==2.4.1\nmcp<2\n", "server.py": PROGRAM}, "Could not resolve the dependencies"),
        ({"pyproject.toml": "[project\n"}, "pyproject.toml is not valid TOML"),
        (REQUIREMENTS | {"fastmcp.json": "[1]"}, "fastmcp.json is not a JSON object"),
    ],
)
def test_names_the_cause(tmp_path: Path, files: dict[str, str], cause: str) -> None:
    assert cause in failure(tmp_path, files)


def test_refuses_a_wheel_for_another_python(tmp_path: Path) -> None:
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    with zipfile.ZipFile(wheels / "cffi-2.1.1-cp312-cp312-wasi_0_0_0_wasm32.whl", "w") as wheel:
        wheel.writestr("_cffi_backend.cpython-312-wasm32-wasi.so", b"\0asm")
    files = {"requirements.txt": "mcp==2.4.1\ncffi==2.1.1\n", "server.py": PROGRAM}
    assert "has no module for Python 3.14 on WASI" in failure(tmp_path / "project", files, "--wheels", wheels)
