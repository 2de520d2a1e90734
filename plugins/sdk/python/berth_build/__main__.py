"""Makes `python3 path/to/berth_build` run the package."""

import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"berth needs Python 3.11 or newer to build, and python3 is {sys.version.split()[0]}")

sys.dont_write_bytecode = True
sys.path[0] = str(Path(__file__).resolve().parent.parent)

from berth_build.cli import main  # noqa: E402

main()
