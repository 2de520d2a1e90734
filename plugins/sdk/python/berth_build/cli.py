"""The command line. `berth build` runs `server`, and the Python template runs `plugin`."""

import argparse
import sys
from pathlib import Path

from . import plugin, server
from .cache import Cache, default_folder
from .process import BuildError
from .tools import Tools


def main() -> None:
    arguments = sys.argv[1:]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:end])
    try:
        tools = Tools(Cache(options.cache))
        if options.mode == "plugin":
            plugin.build(tools, Path.cwd(), options.wheels)
        else:
            order = server.Order(
                origin=options.project or options.package,
                entry=options.entry,
                arguments=arguments[end + 1 :],
                wheels=options.wheels,
                wit=options.wit,
                out=options.out.resolve(),
            )
            server.build(tools, order)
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
    existing = modes.add_parser("server", parents=[common], help="build an MCP server, whose arguments follow --")
    existing.add_argument("--wit", type=_folder, required=True, help="berth's WIT folder")
    existing.add_argument("--out", type=Path, required=True, help="gets component.wasm and files")
    existing.add_argument("--entry", help="a script's name, module, module:function or file")
    source = existing.add_mutually_exclusive_group(required=True)
    source.add_argument("--project", type=_folder)
    source.add_argument("--package", help="a requirement, such as mcp-server-time==2026.10.19")
    return parser


def _folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return Path(name).resolve()
