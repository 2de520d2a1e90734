"""The programs that a build needs, each installed into the cache when it is first used."""

import os
import shutil
import sys
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from .cache import Cache
from .process import run, say

COMPONENTIZE_PY = "0.25.1"
UV = "0.13.15"
ZIGLANG = "0.17.1"

# The interpreter that componentize-py embeds.
PYTHON = "3.14"
EXTENSION_SUFFIX = ".cpython-314-wasm32-wasi.so"

# uv does not read pip's settings, which are how most teams name their package index.
UV_NAME_OF_PIP_SETTING = {"index-url": "UV_DEFAULT_INDEX", "cert": "SSL_CERT_FILE"}


class Tools:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache

    def uv(
        self,
        *arguments: str | Path,
        doing: str,
        cwd: Path | None = None,
        stdin: str = "",
        env: dict[str, str] | None = None,
    ) -> str:
        env = self._uv_settings | (env or {})
        return run(self._uv, "--quiet", *arguments, doing=doing, cwd=cwd, env=env, stdin=stdin)

    def package(self, name: str, version: str) -> Path:
        """Returns a folder in which this one package is installed, for the Python that runs the build."""

        def install(folder: Path) -> None:
            say(f"Installing {name} {version}")
            options = ["--no-config", "--no-deps", "--python", sys.executable, "--target", str(folder)]
            self.uv("pip", "install", *options, f"{name}=={version}", doing=f"install {name}")

        return self.cache.folder(f"{name}-{version}", install)

    @cached_property
    def zig(self) -> Path:
        return self.package("ziglang", ZIGLANG) / "ziglang" / "zig"

    @cached_property
    def _uv(self) -> Path:
        return self.cache.folder(f"uv-{UV}", _install_uv) / "bin" / "uv"

    @cached_property
    def _uv_settings(self) -> dict[str, str]:
        settings = {"UV_PYTHON_DOWNLOADS": "manual", "UV_LINK_MODE": "copy"}
        if find_spec("pip"):
            for line in run(sys.executable, "-m", "pip", "config", "list", doing="read pip's settings").splitlines():
                key, _, value = line.partition("=")
                if name := UV_NAME_OF_PIP_SETTING.get(key.rpartition(".")[2]):
                    settings[name] = value.strip("'")
        return {name: value for name, value in settings.items() if name not in os.environ}


def _install_uv(folder: Path) -> None:
    say(f"Installing uv {UV}")
    wanted = ["--quiet", "--target", str(folder), f"uv=={UV}"]
    if find_spec("pip"):
        run(sys.executable, "-m", "pip", "install", *wanted, doing="install uv")
    elif uv := shutil.which("uv"):
        run(uv, "pip", "install", "--python", sys.executable, *wanted, doing="install uv")
    else:
        with TemporaryDirectory() as environment:
            run(sys.executable, "-m", "venv", environment, doing="find pip, or make a virtual environment that has it")
            run(Path(environment, "bin", "pip"), "install", *wanted, doing="install uv")
