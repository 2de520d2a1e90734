"""Runs one step, and turns the way that it ended into the interface's outcome."""

import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from berth_runtime import scheduler
from berth_runtime.bindings import Err

from ._bindings import types as wit
from ._context import Context, carried
from ._errors import NeedInput, Paused, RpcError, ToolError
from ._json import dumps, loads, well_formed
from ._registry import Registry


def run(registry: Registry, request: wit.Request) -> wit.Outcome:
    ctx = Context(request.name, request.state, request.responses)
    try:
        result = registry.find(request.method, request.name)(ctx, loads(request.arguments))
        if ctx._unanswered:
            # `asyncio.gather(..., return_exceptions=True)` takes a question for a result.
            raise NeedInput({})
        return wit.Outcome_Complete(dumps(result))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return _interrupted(request, ctx, error)
    finally:
        # Threads that the handler started and did not wait for.
        if scheduler.jobs:
            scheduler.run_due_jobs()


def _interrupted(request: wit.Request, ctx: Context, raised: BaseException) -> wit.Outcome:
    # Of the exceptions of a task group, a failure counts for more than a question.
    error = min(_leaves(raised), key=lambda leaf: isinstance(leaf, NeedInput | Paused))
    try:
        if isinstance(error, NeedInput):
            return wit.Outcome_NeedInput(wit.InputNeeded(dumps(ctx._unanswered | error.requests), carried(ctx)))
        if isinstance(error, Paused):
            status = error.message and well_formed(error.message)
            return wit.Outcome_Pending(wit.Pause(carried(ctx), error.millis, status))
        if isinstance(error, RpcError):
            data = None if error.data is None else dumps(error.data)
            raise Err(wit.Failure(error.code, well_formed(str(error)), data)) from None
    except (TypeError, ValueError) as no_json:
        error = raised = no_json
    message = str(error)
    if not isinstance(error, ToolError):
        message = f"{type(error).__name__}: {message}"
        _log_traceback(raised)
    if request.method != "tools/call":
        raise Err(wit.Failure(-32603, well_formed(message), None)) from None
    return wit.Outcome_Complete(dumps({"content": [{"type": "text", "text": message}], "isError": True}))


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _leaves(member)
    else:
        yield error


def _log_traceback(error: BaseException) -> None:
    """Begins at the handler, unless it was never reached."""
    own = (str(Path(_leaves.__code__.co_filename).parent), "/berth_runtime/", "/asyncio/")
    frames = error.__traceback__
    while frames and any(folder in frames.tb_frame.f_code.co_filename for folder in own):
        frames = frames.tb_next
    sys.stderr.write("".join(traceback.format_exception(type(error), error, frames or error.__traceback__)))
    sys.stderr.flush()
