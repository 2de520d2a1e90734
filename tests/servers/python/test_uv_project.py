"""A project as uv and git leave it, with a native module from a wheel."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest
from mcp import Client
from support.berth import FULL, Daemon, build

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not FULL, reason="needs FULL=1")]

FILES = {
    "pyproject.toml": '[project]\nname = "it"\nversion = "1"\ndependencies = ["mcp==2.4.1", "six"]\n',
    "uv.lock": 'version = 1\n[[package]]\nname = "it"\nversion = "1"\n[[package]]\nname = "six"\nversion = "1.15.0"\n',
    ".gitignore": "credentials.json\ngenerated.py\n",
    "credentials.json": "{}",
    "generated.py": "",
    "server.py": """
import json, os
import pydantic_core, six
from mcp.server.mcpserver import MCPServer

mcp = MCPServer("it")

@mcp.tool()
def look() -> str:
    is_from_wheel = os.path.exists(os.path.join(pydantic_core.__path__[0], "marker.txt"))
    return json.dumps([six.__version__, sorted(os.listdir()), is_from_wheel])
""",
}


def pack_compiled_pydantic_core(wheels: Path) -> None:
    """Makes a wheel of each version that the builder has compiled."""
    cache = Path(os.environ["XDG_CACHE_HOME"], "berth/build/python")
    for modules in cache.glob("native-*-pydantic-core-*/modules"):
        version = modules.parent.name.rpartition("-")[2]
        with zipfile.ZipFile(wheels / f"pydantic_core-{version}-cp314-cp314-wasi_0_0_0_wasm32.whl", "w") as wheel:
            wheel.writestr("pydantic_core/marker.txt", "")
            for file in modules.rglob("*.so"):
                wheel.write(file, file.relative_to(modules))


async def test_keeps_to_the_lock_file_the_ignore_file_and_the_wheels(daemon: Daemon, tmp_path: Path) -> None:
    project = tmp_path / "project"
    project.mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    subprocess.run(["git", "init", "--quiet", project], check=True)
    build(tmp_path, project)
    pack_compiled_pydantic_core(tmp_path)
    async with Client(daemon.host(build(tmp_path, project, "--wheels", tmp_path))) as client:
        result = await client.call_tool("look", {})
    version, files, is_from_wheel = json.loads(result.content[0].text)
    assert version == "1.15.0"
    assert "generated.py" in files
    assert "credentials.json" not in files
    assert is_from_wheel
