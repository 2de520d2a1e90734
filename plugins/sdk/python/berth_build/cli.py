"""The command line. `berth build` runs `server`, and the Python template runs `plugin`."""

import argparse
import sys
from pathlib import Path

from . import plugin
from .cache import Cache, default_folder
from .process import BuildError
from .tools import Tools


def main() -> None:
    options = _parser().parse_args(sys.argv[1:])
    try:
        tools = Tools(Cache(options.cache))
        plugin.build(tools, Path.cwd(), options.wheels)
    except BuildError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--cache", type=Path, default=default_folder(), help="keeps tools and compiled modules")
    common.add_argument("--wheels", type=_folder, action="append", default=[], help="a folder of wheels for WASI")
    parser = argparse.ArgumentParser(prog="berth_build")
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("plugin", parents=[common], help="build src/app.py into plugin.wasm and build/files")
    return parser


def _folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return Path(name).resolve()
