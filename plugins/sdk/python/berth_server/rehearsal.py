"""Starts the server once, without settings or a network, and writes down what the snapshot needs to know."""

import compileall
import json
import sys
from contextlib import suppress
from typing import Any

from berth_runtime import transfers

from . import sdk, setup, variables, watchdogs
from .effects import Effects
from .plan import Plan, write_findings
from .program import Program
from .server import Server, Stopped

# Seconds in all that the server may wait, as it does to try a request again.
_PATIENCE = 2.0
_HELLO = {
    "protocolVersion": sdk.HANDSHAKE_REVISION,
    "capabilities": {},
    "clientInfo": {"name": "berth", "version": "0"},
}


def _limit_waiting() -> None:
    poll = transfers.poll
    left = _PATIENCE

    def impatient(timeout: float | None) -> None:
        nonlocal left
        left -= timeout or 0
        if left < 0:
            sys.exit("The server waits for something that a build does not have.")
        poll(timeout)

    transfers.poll = impatient


def _request(method: str, params: object) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})


def _start(plan: Plan, effects: Effects) -> None:
    def main() -> None:
        program = Program(plan)
        program.begin()
        effects.imported()
        program.run()

    with watchdogs.parked():
        server = Server(main)
        server.exchange([_request("initialize", _HELLO)])
    # These only show which further modules get imported.
    with suppress(Stopped):
        server.exchange(['{"jsonrpc": "2.0", "method": "notifications/initialized"}', _request("tools/list", {})])


def _settings_classes(plan: Plan) -> list[Any]:
    module: Any = sys.modules.get("pydantic_settings")
    classes = [module.BaseSettings] if module else []
    for each in classes:
        classes.extend(each.__subclasses__())
    return [each for each in classes if plan.owns(getattr(sys.modules.get(each.__module__), "__file__", None))]


def _kinds(failure: Stopped) -> list[str]:
    cause = failure.__cause__
    while isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    return [each.__name__ for each in type(cause).__mro__]


def _rehearse() -> None:
    plan = setup.prepare()
    reads: list[variables.Read] = []
    variables.listeners.append(reads.append)
    effects = Effects(plan)
    _limit_waiting()
    effects.watch()
    failure = None
    try:
        _start(plan, effects)
    except Stopped as stopped:
        failure = stopped
    effects.stop()

    files = {name: vars(module).get("__file__") for name, module in sys.modules.items() if hasattr(module, "__dict__")}
    del files[__name__]
    for settings in _settings_classes(plan):
        with suppress(Exception):
            settings()
    for path in plan.own:
        # An instance imports these itself, unless they are safe to snapshot.
        compileall.compile_dir(path, quiet=2) if path.endswith("/") else compileall.compile_file(path, quiet=2)
    write_findings(
        failure=failure and str(failure),
        failure_kinds=_kinds(failure) if failure else [],
        first_unsafe_line=effects.first_unsafe_line,
        own_files=[file for file in files.values() if plan.owns(file)],
        libraries=[name for name, file in files.items() if file and not plan.owns(file)],
        variables=sorted({read.name for read in reads if read.by_own_code} - {variables.EVERYTHING}),
        written_variables=variables.written,
    )


_rehearse()
# The builder expects this. It spares componentize-py a snapshot that nobody needs.
raise RuntimeError("The rehearsal is over.")
