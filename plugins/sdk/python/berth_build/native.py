"""Replaces the native modules of installed packages with ones for WASI."""

import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TypeVar

from . import c, download, rust
from .componentize import ComponentizeError
from .imports import imports_of, module_name
from .packages import Package, find_source, installed, normalize
from .process import BuildError, say
from .tools import EXTENSION_SUFFIX, PYTHON, Tools

# Raise this when a change to the builder makes cached modules, or cached failures, out of date.
RECIPE = 1

Result = TypeVar("Result")


@dataclass(frozen=True)
class Missing:
    package: Package
    modules: list[str]
    # None if the package does without the modules.
    cause: str | None


def supply(tools: Tools, packages: list[Package], wheels: list[Path], target: Path) -> list[Missing]:
    """`packages` are installed in `target`. Returns the modules that they now lack."""
    missing = []
    for package in sorted(packages, key=lambda each: each.name):
        libraries = [file for file in package.files if _is_foreign_library(target / file)]
        modules = [module_name(file) for file in libraries if _is_module(file)]
        for file in libraries:
            (target / file).unlink()
        if not modules or _take_wheel(package, wheels, target):
            continue
        # mypyc compiles Python files that the wheel also has.
        modules = [name for name in modules if not name.endswith("__mypyc") and not _has_source(target, name)]
        needed = [name for name in modules if _is_needed(package, target, name, set())]
        if optional := [name for name in modules if name not in needed]:
            missing.append(Missing(package, optional, None))
        if needed and (cause := _take_built(tools, package, needed, target)):
            missing.append(Missing(package, needed, cause))
    return missing


def without_unlinkable(link: Callable[[], Result], missing: list[Missing], target: Path) -> Result:
    """A module can compile and yet call what WASI lacks. It is then added to `missing`, and `link` runs again."""
    try:
        return link()
    except ComponentizeError as error:
        needs = re.findall(r"/1/(\S+\.so) needs (\S+)", str(error))
        if not needs:
            raise
    for package in installed(target).values():
        if own := [(file, symbol) for file, symbol in needs if re.split(r"[/.]", file)[0] in package.modules]:
            files = {file for file, _ in own}
            for file in files:
                (target / file).unlink(missing_ok=True)
            cause = f"it calls what WASI lacks: {', '.join(sorted({symbol for _, symbol in own})[:5])}"
            missing.append(Missing(package, [module_name(PurePosixPath(file)) for file in files], cause))
    return link()


def _is_foreign_library(file: Path) -> bool:
    if not {".so", ".dylib", ".pyd"}.intersection(file.suffixes) or not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(4) != b"\0asm"


def _is_module(file: PurePosixPath) -> bool:
    is_plain_library = file.name.startswith("lib") and "cpython" not in file.name and "abi3" not in file.name
    return file.suffix == ".so" and not is_plain_library and all(part.isidentifier() for part in file.parent.parts)


def _has_source(target: Path, module: str) -> bool:
    path = target.joinpath(*module.split("."))
    return path.with_suffix(".py").exists() or (path / "__init__.py").exists()


def _is_needed(package: Package, target: Path, module: str, seen: set[str]) -> bool:
    """An accelerator is only ever imported in a `try` or an `if`, or by a module that is."""
    if module in package.modules and _has_source(target, module):
        return True
    word = module.rpartition(".")[2].encode()
    sources = [file for file in package.files if file.suffix == ".py" and (target / file).exists()]
    uses = [
        (module_name(file), found.certain)
        for file in sources
        if word in (target / file).read_bytes()
        for found in imports_of(target, file)
        if found.name == module
    ]
    seen.add(module)
    if not uses:
        # It is there for the package's users, unless it is private.
        return "._" not in module
    return any(certain and user not in seen and _is_needed(package, target, user, seen) for user, certain in uses)


def _take_wheel(package: Package, folders: list[Path], target: Path) -> bool:
    for wheel in sorted(wheel for folder in folders for wheel in folder.glob("*wasi*.whl")):
        name, version, *_ = wheel.stem.split("-")
        if normalize(name) != package.name:
            continue
        if version != package.version:
            say(f"Not using {wheel.name}: the build has {package.name} {package.version}")
            continue
        try:
            with zipfile.ZipFile(wheel) as archive:
                files = [file for file in archive.namelist() if ".dist-info/" not in file]
                if not any(file.endswith((EXTENSION_SUFFIX, ".abi3.so")) for file in files):
                    raise BuildError(f"{wheel} has no module for Python {PYTHON} on WASI")
                archive.extractall(target, files)
        except zipfile.BadZipFile:
            raise BuildError(f"{wheel} is not a wheel") from None
        return True
    return False


def _take_built(tools: Tools, package: Package, modules: list[str], target: Path) -> str | None:
    """Returns the cause, if the modules cannot be built."""

    def build(folder: Path) -> None:
        try:
            _compile(tools, package, modules, folder / "modules")
        except (rust.MissingRust, c.MissingHeaders, download.DownloadError):
            raise
        except BuildError as error:
            # The same source would fail again, perhaps after minutes.
            (folder / "failure").write_text(str(error))

    try:
        folder = tools.cache.folder(f"native-{RECIPE}-{package.name}-{package.version}", build)
    except BuildError as error:
        return str(error)
    failure = folder / "failure"
    if failure.exists():
        cause, *details = failure.read_text().splitlines()
        return f"{cause} see {failure}, and delete its folder to try again" if details else cause
    shutil.copytree(folder / "modules", target, dirs_exist_ok=True)
    return None


def _compile(tools: Tools, package: Package, modules: list[str], folder: Path) -> None:
    try:
        archive = find_source(tools, package)
    except BuildError as error:
        raise download.DownloadError(str(error)) from None
    if not archive or "url" not in archive:
        raise BuildError("its source is not published")
    outputs = {name: folder / (name.replace(".", "/") + EXTENSION_SUFFIX) for name in modules}
    for output in outputs.values():
        output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        source = download.unpack(archive["url"], archive.get("hashes", {}).get("sha256"), Path(scratch))
        if manifest := rust.find_manifest(source):
            rust.check(source)
            say(f"Compiling {package.name} {package.version} with Rust, once. This may take minutes")
            for name, output in outputs.items():
                rust.compile_module(tools.cache, source, manifest, name, output)
        else:
            c.check(source)
            say(f"Compiling {package.name} {package.version} with Zig, once")
            c.compile_modules(tools, package.name, source, outputs)
