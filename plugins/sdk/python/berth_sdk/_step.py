"""Runs one step, and turns the way that it ended into the interface's outcome."""

import sys
import traceback

from componentize_py_types import Err
from wit_world.imports import berth_plugin_types as wit

from ._context import Context, carried
from ._errors import NeedInput, Paused, RpcError, ToolError
from ._json import dumps, loads
from ._registry import Registry


def run(registry: Registry, request: wit.Request) -> wit.Outcome:
    try:
        return _attempt(registry, request)
    except RpcError as error:
        raise Err(wit.Failure(error.code, str(error), None if error.data is None else dumps(error.data))) from None
    except ToolError as error:
        message = str(error)
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
        _log_traceback(error, message)
    if request.method != "tools/call":
        raise Err(wit.Failure(-32603, message, None))
    return wit.Outcome_Complete(dumps({"content": [{"type": "text", "text": message}], "isError": True}))


def _attempt(registry: Registry, request: wit.Request) -> wit.Outcome:
    handler = registry.find(request.method, request.name)
    ctx = Context(request.name, request.state, request.responses)
    try:
        return wit.Outcome_Complete(dumps(handler(ctx, loads(request.arguments))))
    except NeedInput as need:
        return wit.Outcome_NeedInput(wit.InputNeeded(dumps(need.requests), carried(ctx)))
    except Paused as pause:
        return wit.Outcome_Pending(wit.Pause(carried(ctx), pause.millis, pause.message))


def _log_traceback(error: Exception, message: str) -> None:
    """traceback.print_exc would import modules and read sources, and there are no files at run time."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}' for frame, line in frames]
    print("Traceback (most recent call last):", *lines, message, sep="\n", file=sys.stderr, flush=True)
