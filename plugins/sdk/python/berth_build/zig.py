"""Zig as a C compiler for WASI. It comes from PyPI, with WASI's headers."""

from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

from .process import BuildError, run
from .tools import Tools

EMULATED = [f"-D_WASI_EMULATED_{part}" for part in ("SIGNAL", "MMAN", "GETPID", "PROCESS_CLOCKS")]
FLAGS = ["--target=wasm32-wasi", "-fPIC", "-O2", "-g0", "-w", "-DNDEBUG", "-fwrapv", *EMULATED]


def cache_settings(tools: Tools) -> dict[str, str]:
    return dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(tools.cache.root / "zig"))


def compile_files(tools: Tools, folder: Path, files: list[str], flags: list[str]) -> list[Path]:
    command = [str(tools.zig), "cc", *FLAGS, *flags, "-c"]

    def compile_file(file: str) -> Path:
        if not file.endswith(".c"):
            raise BuildError(f"{file} is not written in C")
        output = folder / f"{file}.o"
        run(*command, file, "-o", output, doing=f"compile {file}", cwd=folder, env=cache_settings(tools))
        return output

    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(compile_file, files))


def link(tools: Tools, module: str, inputs: list[Path], output: Path) -> None:
    options = ["--shared", "--experimental-pic", "--unresolved-symbols=import-dynamic", "--no-export-dynamic"]
    options += ["--gc-sections", "--strip-debug", f"--export=PyInit_{module.rpartition('.')[2]}"]
    run(tools.zig, "wasm-ld", *options, *inputs, "-o", output, doing=f"link {module}")
