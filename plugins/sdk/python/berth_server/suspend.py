"""Leaves the server's `main` without running its `finally`, `except` and `with` blocks.

A server's `main` blocks in its event loop, but an exported function has to return. The loop's tasks live
on without the stack. The frames below them must look as if they were still waiting: they may own a
database or an HTTP client that the handlers use.
"""

import asyncio
import gc
import sys
from collections.abc import Callable
from dis import opname
from types import CodeType, FrameType
from typing import Any

from berth_runtime.loop import Detached, EventLoop

_TOOL = 4
# With these the interpreter enters a handler, or passes an exception on. None runs the program's code.
_BOOKKEEPING = {"PUSH_EXC_INFO", "COPY", "POP_EXCEPT", "RERAISE"}

_frames: list[FrameType] = []
_kept: list[object] = []
_main_task: asyncio.Future[Any] | None = None


def run_until_serving(main: Callable[[], None]) -> asyncio.Future[Any] | None:
    """Returns the task that `main` was waiting for when it was suspended, or None if `main` returned."""
    try:
        main()
    except Detached as detached:
        _kept.append(detached)
        return _main_task
    finally:
        _stop_skipping()
    return None


def suspend() -> None:
    """Called from a task, makes `run_until_serving` return once the loop's round is over."""
    global _main_task
    loop = asyncio.get_running_loop()
    assert isinstance(loop, EventLoop)
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not EventLoop.run_forever.__code__:
        frame = frame.f_back
    while frame and (frame := frame.f_back) and frame.f_code is not run_until_serving.__code__:
        _frames.append(frame)
    _main_task = _frames[0].f_locals.get("future") or loop.create_future()
    # A `with` block's manager is only on its frame's stack. If it were freed, it would clean up.
    _kept.append(gc.get_objects())

    sys.monitoring.use_tool_id(_TOOL, "berth")
    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.INSTRUCTION, _skip_handler)
    for each in _frames:
        sys.monitoring.set_local_events(_TOOL, each.f_code, sys.monitoring.events.INSTRUCTION)
    loop.detach()


def _skip_handler(code: CodeType, offset: int) -> None:
    """A suspended frame runs again only to handle `Detached`. Raising it anew skips that handler."""
    if sys._getframe(1) in _frames and opname[code.co_code[offset]] not in _BOOKKEEPING:
        raise Detached


def _stop_skipping() -> None:
    for frame in _frames:
        sys.monitoring.set_local_events(_TOOL, frame.f_code, 0)
