"""Compiles extension modules written in C or Cython into shared libraries for WASI."""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

from . import c_libraries, zig
from .files import read_toml
from .process import BuildError, run, say
from .tools import PYTHON, Tools

# What WASI's pyconfig.h has in place of a 64-bit machine's values. None leaves a name undefined.
WASI_CONFIG = {
    "ALIGNOF_LONG": 4,
    "ALIGNOF_SIZE_T": 4,
    "SIZEOF_LONG": 4,
    "SIZEOF_PTHREAD_T": 4,
    "SIZEOF_SIZE_T": 4,
    "SIZEOF_UINTPTR_T": 4,
    "SIZEOF_VOID_P": 4,
    "HAVE_GCC_ASM_FOR_X64": None,
    "HAVE_GCC_ASM_FOR_X87": None,
    "HAVE_GCC_UINT128_T": None,
    "HAVE___UINT128_T": None,
}

IN_THE_INTERPRETER = {"c", "m", "dl", "pthread", "rt", "z"}


class MissingHeaders(BuildError):
    """Unlike a compiler's error, this says nothing about the package."""


def check(source: Path) -> None:
    settings = read_toml(source / "pyproject.toml")
    if not (source / "setup.py").exists() and "ext-modules" not in settings.get("tool", {}).get("setuptools", {}):
        backend = settings.get("build-system", {}).get("build-backend", "an unknown tool")
        raise BuildError(f"it is built with {backend}, and berth can build only with cargo or setuptools")


def compile_modules(tools: Tools, package: str, source: Path, outputs: dict[str, Path]) -> None:
    headers = tools.cache.folder(f"headers-{PYTHON}", lambda folder: _copy_headers(tools, folder))
    prefix = c_libraries.prefix_for(tools, package)
    archives = {file.stem.removeprefix("lib"): file for file in prefix.glob("lib/*.a")} if prefix else {}
    extensions = _list_extensions(tools, source, c_libraries.settings(prefix) if prefix else {})
    for name, output in outputs.items():
        if name not in extensions:
            raise BuildError(f"its setup.py does not declare {name}")
        extension = extensions[name]
        if libraries := sorted(set(extension["libraries"]) - IN_THE_INTERPRETER - set(archives)):
            raise BuildError(f"it needs the C libraries {', '.join(libraries)}")
        # The machine's own headers are for another platform.
        folders = [headers / "include", *(each for each in extension["include_dirs"] if not each.startswith("/usr/"))]
        flags = [f"-I{folder}" for folder in folders]
        flags += [f"-D{key}={1 if value is None else value}" for key, value in extension["define_macros"]]
        flags += [flag for flag in extension["extra_compile_args"] if flag.startswith(("-D", "-I", "-std="))]
        objects = zig.compile_files(tools, source, extension["sources"], flags)
        zig.link(tools, name, [*objects, *archives.values()], output)


def _list_extensions(tools: Tools, source: Path, env: dict[str, str]) -> dict[str, Any]:
    requires = ["setuptools", *read_toml(source / "pyproject.toml").get("build-system", {}).get("requires", [])]
    options = ["--no-project", "--isolated", "--python", sys.executable, *(f"--with={each}" for each in requires)]
    script = Path(__file__).with_name("scripts") / "list_extensions.py"
    listing = source / "berth-extensions.json"
    tools.uv("run", *options, "python", script, listing, doing="run its setup.py", cwd=source, env=env)
    extensions: dict[str, Any] = json.loads(listing.read_text())
    return extensions


def _copy_headers(tools: Tools, folder: Path) -> None:
    python = _find_python(tools, folder / "python")
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = Path(run(python, "-c", ask, doing="find Python's headers").strip())
    if not (headers / "Python.h").exists():
        raise MissingHeaders(f"{python} has no C headers. Install its development package")
    shutil.copytree(headers, folder / "include")

    # Debian's pyconfig.h only includes the one for the machine's architecture.
    configs = [headers / "pyconfig.h", *headers.parent.glob(f"*/{headers.name}/pyconfig.h")]
    config = max((path.read_text() for path in configs), key=len)
    for name, value in WASI_CONFIG.items():
        config = re.sub(rf"#define {name} .*", "" if value is None else f"#define {name} {value}", config)
    (folder / "include" / "pyconfig.h").write_text(config)
    shutil.rmtree(folder / "python", ignore_errors=True)


def _find_python(tools: Tools, spare: Path) -> Path:
    """Returns a native Python of the component's version, which is installed in `spare` if there is none."""
    try:
        return Path(tools.uv("python", "find", "--system", "--no-project", f"{PYTHON}+gil", doing="find it").strip())
    except BuildError:
        say(f"Installing Python {PYTHON}, for its C headers")
    try:
        if conda := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
            options = ["--yes", "--prefix", str(spare), "--channel", "conda-forge"]
            run(conda, "create", *options, f"python={PYTHON}", "python-gil", doing="install it")
            return spare / "bin" / "python3"
        tools.uv("python", "install", "--no-bin", "--install-dir", spare, PYTHON, doing="install it")
        return next(spare.glob("*/bin/python3"))
    except BuildError:
        raise MissingHeaders(f"it needs the C headers of Python {PYTHON}, which is not installed") from None
