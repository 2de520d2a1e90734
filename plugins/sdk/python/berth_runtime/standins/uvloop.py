"""A program that asks for the faster event loop gets the only one."""

from asyncio import run

from ..loop import EventLoop
from ..system import nothing

__all__ = ["EventLoopPolicy", "Loop", "install", "new_event_loop", "run"]

Loop = new_event_loop = EventLoop
# `asyncio.set_event_loop_policy(None)` keeps the default policy.
install = EventLoopPolicy = nothing
