"""Compiles an extension module written with PyO3 into a shared library for WASI."""

import json
import shutil
from pathlib import Path

from .cache import Cache
from .files import read_toml
from .process import BuildError, run
from .tools import PYTHON

TARGET = "wasm32-wasip2"

PYO3_CONFIG = f"""\
implementation=CPython
version={PYTHON}
shared=true
abi3=false
pointer_width=32
suppress_build_script_link_lines=true
"""

# In older releases, libc's bindings to some of WASI's C symbols cannot be linked dynamically.
OLDEST_LIBC = (0, 2, 185)


class MissingRust(BuildError):
    """Unlike a compiler's error, this says nothing about the package."""


def find_manifest(source: Path) -> Path | None:
    """Returns the Cargo.toml of an unpacked source distribution's extension, if it is written in Rust."""
    settings = read_toml(source / "pyproject.toml")
    if named := settings.get("tool", {}).get("maturin", {}).get("manifest-path"):
        return source / str(named)
    manifests = [path for path in source.rglob("Cargo.toml") if "cdylib" in path.read_text("utf-8")]
    return min(manifests, key=lambda path: len(path.parts), default=None)


def check(source: Path) -> None:
    """Fails at once where cargo would fail later."""
    if "openssl-sys" in _locked_versions(source):
        raise BuildError("it needs OpenSSL")
    _find_linker()


def compile_module(cache: Cache, source: Path, manifest: Path, module: str, output: Path) -> None:
    locked = _locked_versions(source)
    linker = _find_linker()
    # A crate's own choice of toolchain or of flags is for native builds.
    for name in ("rust-toolchain", "rust-toolchain.toml", ".cargo/config", ".cargo/config.toml"):
        (source / name).unlink(missing_ok=True)
    if "libc" in locked and tuple(map(int, locked["libc"].split("."))) < OLDEST_LIBC:
        run("cargo", "update", "--manifest-path", manifest, "libc", doing="update the crate libc")

    with cache.lock("cargo"):
        archive = _build_archive(cache, source, manifest)
        init = f"PyInit_{module.rpartition('.')[2]}"
        # Without --no-export-dynamic, std's unused bindings to wasi:http stay, and fail to link.
        options = ["--shared", "--experimental-pic", "--unresolved-symbols=import-dynamic", "--no-export-dynamic"]
        options += ["--gc-sections", "--strip-debug", f"--export={init}", f"--undefined={init}"]
        run(linker, "-flavor", "wasm", *options, archive, "-o", output, doing=f"link {module}")


def _build_archive(cache: Cache, source: Path, manifest: Path) -> str:
    config = cache.folder(f"pyo3-{PYTHON}", lambda folder: (folder / "config").write_text(PYO3_CONFIG))
    env = {
        "PYO3_CONFIG_FILE": str(config / "config"),
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        "CARGO_TARGET_DIR": str(cache.root / "cargo"),
        "CARGO_ENCODED_RUSTFLAGS": "-Crelocation-model=pic",
    }
    command = ["cargo", "rustc", "--release", "--lib", "--crate-type", "staticlib", "--target", TARGET]
    command += ["--manifest-path", str(manifest), "--message-format", "json-render-diagnostics"]
    command += ["--features", ",".join(_maturin_features(source))]
    messages = run(*command, doing="compile it with cargo", cwd=source, env=env).splitlines()
    files = [file for line in messages for file in json.loads(line).get("filenames", [])]
    return str([file for file in files if file.endswith(".a")][-1])


def _maturin_features(source: Path) -> list[str]:
    settings = read_toml(source / "pyproject.toml")
    features = settings.get("tool", {}).get("maturin", {}).get("features", [])
    return [feature for feature in features if isinstance(feature, str)]


def _locked_versions(source: Path) -> dict[str, str]:
    locks = [read_toml(path) for path in source.rglob("Cargo.lock")]
    return {crate["name"]: crate["version"] for lock in locks for crate in lock.get("package", [])}


def _find_linker() -> Path:
    if not shutil.which("cargo") or not shutil.which("rustc"):
        raise MissingRust(f"Rust is not installed. Install it, then run `rustup target add {TARGET}`")
    if not Path(run("rustc", "--print", "target-libdir", "--target", TARGET, doing="run rustc").strip()).exists():
        raise MissingRust(f"Rust lacks a target. Run `rustup target add {TARGET}`")
    linker = Path(run("rustc", "--print", "target-libdir", doing="run rustc").strip()).parent / "bin" / "rust-lld"
    if not linker.exists():
        raise MissingRust("This Rust lacks rust-lld. Install one with rustup")
    return linker
