"""Writes what a source distribution's setup.py says about its extension modules, as JSON.

It runs in the distribution's folder, with its build requirements installed.
"""

import importlib
import json
import sys
from pathlib import Path

FIELDS = ("sources", "include_dirs", "define_macros", "libraries", "extra_compile_args")


def as_c(source: str) -> str:
    if not source.endswith((".pyx", ".py")):
        return source
    translated = Path(source).with_suffix(".c")
    if not translated.exists():
        importlib.import_module("Cython.Build").cythonize(source)
    return str(translated)


def main(listing: Path) -> None:
    sys.path.insert(0, "")
    # Importing setuptools provides distutils.
    importlib.import_module("setuptools")
    if not Path("setup.py").exists():
        Path("setup.py").write_text("import setuptools\nsetuptools.setup()\n")
    distribution = importlib.import_module("distutils.core").run_setup("setup.py", ["build_ext"], stop_after="config")
    prefix = f"{distribution.ext_package}." if distribution.ext_package else ""
    extensions = {}
    for extension in distribution.ext_modules or []:
        extension.sources = [as_c(str(source)) for source in extension.sources]
        extensions[prefix + extension.name] = {field: getattr(extension, field) for field in FIELDS}
    listing.write_text(json.dumps(extensions, default=str))


main(Path(sys.argv[1]))
