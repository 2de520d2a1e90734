"""Builds, for WASI, the C libraries that an extension module links to.

Their source is not on PyPI. It comes from the machine's own distribution, with that one's security fixes.
"""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .download import DownloadError
from .process import BuildError, run, say
from .tools import Tools
from .zig import FLAGS, cache_settings

# For each Python package, the source packages that it needs, in order.
NEEDED_BY = {"lxml": ["libxml2", "libxslt"]}

# For each source package, the features to leave out and what to make.
RECIPES = {
    "libxml2": (
        ["python", "threads", "http", "ftp", "zlib", "lzma", "icu", "modules", "readline"],
        [["install-libLTLIBRARIES", "install-binSCRIPTS", "install-pkgconfigDATA"], ["-C", "include", "install"]],
    ),
    "libxslt": (
        ["python", "crypto", "plugins", "debugger"],
        [["-C", "libxslt", "install"], ["-C", "libexslt", "install"], ["install-binSCRIPTS", "install-pkgconfigDATA"]],
    ),
}


def prefix_for(tools: Tools, package: str) -> Path | None:
    """Returns the folder in which the package's libraries are installed, if it needs any."""

    def build_all(prefix: Path) -> None:
        with TemporaryDirectory() as scratch:
            for name, source in _fetch(NEEDED_BY[package], Path(scratch)).items():
                say(f"Compiling {name} with Zig, once")
                _build(tools, name, source, prefix)

    return tools.cache.folder(f"libraries-{package}", build_all) if package in NEEDED_BY else None


def settings(prefix: Path) -> dict[str, str]:
    """Returns the variables that make a build find these libraries, and not the machine's."""
    path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "PKG_CONFIG_LIBDIR": str(prefix / "lib" / "pkgconfig"), "PKG_CONFIG_PATH": ""}


def _build(tools: Tools, name: str, source: Path, prefix: Path) -> None:
    left_out, targets = RECIPES[name]
    env = settings(prefix) | cache_settings(tools)
    env |= {"CC": f"{tools.zig} cc", "AR": f"{tools.zig} ar", "RANLIB": f"{tools.zig} ranlib"}
    # WASI has no dup, which is used only to read standard input.
    env["CFLAGS"] = " ".join([*FLAGS, "-Ddup=abs"])
    # The host only tells configure that it cannot run what it compiles. An older one does not know WASI.
    options = ["--host=i686-linux", f"--prefix={prefix}", "--disable-shared", "--disable-maintainer-mode"]
    options += [f"--without-{feature}" for feature in left_out]
    run("sh", "configure", *options, doing=f"configure {name}", cwd=source, env=env)
    # The distribution's patches make the generated files look stale.
    generators = [f"{tool}=true" for tool in ("ACLOCAL", "AUTOCONF", "AUTOHEADER", "AUTOMAKE")]
    for target in targets:
        run("make", f"-j{os.cpu_count()}", *generators, *target, doing=f"compile {name}", cwd=source, env=env)


def _fetch(names: list[str], folder: Path) -> dict[str, Path]:
    """Runs apt with lists of its own, so that it needs no privileges and changes nothing."""
    if not all(map(shutil.which, ("apt-get", "dpkg-source", "make"))):
        raise DownloadError(f"it needs the source of {' and '.join(names)}, which berth gets with apt and dpkg-dev")
    for part in ("sources", "lists/partial", "cache"):
        (folder / part).mkdir(parents=True)
    for file in [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]:
        if file.is_file() and file.name in ("sources.list", "debian.sources", "ubuntu.sources"):
            text = re.sub(r"^(Types: )?deb\b(?!-src)( deb-src)?", r"\1deb-src", file.read_text(), flags=re.MULTILINE)
            (folder / "sources" / file.name).write_text(text)
    places = {"Etc::SourceList": "none", "Etc::SourceParts": "sources", "State::Lists": "lists", "Cache": "cache"}
    apt = ["apt-get", *(f"-oDir::{key}={folder / value}" for key, value in places.items())]
    try:
        run(*apt, "update", doing="list the distribution's source packages")
        run(*apt, "source", *names, doing=f"fetch {' and '.join(names)}", cwd=folder)
    except BuildError as error:
        raise DownloadError(str(error)) from None
    return {name: next(path for path in folder.glob(f"{name}-*") if path.is_dir()) for name in names}
