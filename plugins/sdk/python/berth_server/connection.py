"""The messages between the host and whichever transport the server has opened."""

import asyncio
from collections.abc import Callable

from berth_runtime import scheduler
from berth_runtime.loop import EventLoop

from . import suspend

# Set by the transport.
loop: EventLoop | None = None
deliver: Callable[[str], None]

sent: list[str] = []
# Why the transport can serve no longer.
failures: list[BaseException] = []


class TransportError(Exception):
    """The server runs, but cannot be reached."""


def attach(receiver: Callable[[str], None]) -> None:
    """A transport calls this from the server's event loop, when the server is ready for messages."""
    global loop, deliver
    if loop is not None:
        # The server offers several transports. The later ones get no client.
        return
    running = asyncio.get_running_loop()
    assert isinstance(running, EventLoop)
    loop, deliver = running, receiver
    # If the server runs in a thread, that takes the main one's place, which is suspended with it.
    scheduler.current = None
    suspend.suspend()
