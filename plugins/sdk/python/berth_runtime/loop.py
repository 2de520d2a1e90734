"""An asyncio event loop that waits in the host, and that can be left and entered again with tasks pending."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from . import instance, scheduler, system, transfers


class Detached(scheduler.Abandoned):
    """Comes out of `asyncio.run` and its kin after `EventLoop.detach`."""


class _Stalled(Exception):
    """No callback, timer, request or job is left."""


class EventLoop(asyncio.BaseEventLoop):
    # BaseEventLoop's, which its type stubs leave out.
    _ready: deque[asyncio.Handle]
    _scheduled: list[asyncio.TimerHandle]
    _run_once: Callable[[], None]
    _run_forever_setup: Callable[[], None]
    _run_forever_cleanup: Callable[[], None]
    _stopping: bool

    def __init__(self) -> None:
        super().__init__()
        self.detached = False
        self._selector = self
        self._may_wait = True
        self._stepping = False
        self._steps = 0

    def run_until(self, condition: Callable[[], object]) -> bool:
        """Runs until the condition holds. False if nothing is left that could make it hold."""
        self._run_forever_setup()
        try:
            while not condition():
                self._run_once()
        except _Stalled:
            return bool(condition())
        finally:
            self._run_forever_cleanup()
        return True

    def run_ready(self) -> None:
        """Runs all that can run without waiting."""
        self._may_wait = False
        try:
            self.run_until(lambda: self.due_in() != 0)
        finally:
            self._may_wait = True

    def detach(self) -> None:
        """Makes the running `asyncio.run` raise `Detached`, and leave the loop open for `run_until`."""
        self.detached = True

    def run_forever(self) -> None:
        self._run_forever_setup()
        try:
            while True:
                self._run_once()
                if self._stopping:
                    return
                if self.detached:
                    raise Detached(self)
        except (_Stalled, scheduler.Abandoned) as reason:
            if isinstance(reason, Detached):
                raise
            if not scheduler.in_background():
                raise scheduler.Deadlock from None
            # The loop outlives its thread, and runs whenever other code waits.
            self.detached = True
            scheduler.loops.append(self)
            raise Detached(self) from None
        finally:
            self._run_forever_cleanup()

    def is_running(self) -> bool:
        return super().is_running() or self in scheduler.loops

    def close(self) -> None:
        if not self.detached:
            super().close()

    def time(self) -> float:
        return instance.clock()

    def due_in(self) -> float | None:
        """Seconds until there is a callback to run."""
        if self._ready:
            return 0
        return max(0, self._scheduled[0].when() - self.time()) if self._scheduled else None

    def step(self) -> bool:
        """One round for the scheduler. False if the loop had outlived its thread, and has now stopped."""
        self._stepping = True
        self._steps += 1
        asyncio._set_running_loop(self)
        try:
            self._run_once()
        finally:
            asyncio._set_running_loop(None)
            self._stepping = False
        if self._stopping and not super().is_running():
            self._stopping = self.detached = False
            return False
        return True

    def select(self, timeout: float | None) -> None:
        if self._stepping:
            return
        if not self._may_wait:
            timeout = 0
        if timeout == 0 and not (transfers.unfinished or scheduler.jobs or scheduler.loops):
            return
        # Here, between callbacks, the loop can be stepped by a job that waits for it.
        steps = self._steps
        if not scheduler.advance(timeout, lambda: self._ready or self._steps != steps, self):
            raise _Stalled

    def _process_events(self, events: None) -> None:
        """Transfers wake their own waiters."""

    def _write_to_self(self) -> None:
        """There is no other thread to wake the loop from."""

    def add_signal_handler(self, sig: int, callback: Callable[..., object], *args: object) -> None:
        """No signal ever comes."""

    def remove_signal_handler(self, sig: int) -> bool:
        return False

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        scheduler.run_due_jobs()

    async def _no_sockets(self, *args: object, **kwargs: object) -> NoReturn:
        system.no_sockets()

    async def _no_processes(self, protocol: object, program: object, *args: object, **kwargs: object) -> NoReturn:
        system.no_processes(program)

    create_connection = create_server = create_datagram_endpoint = _no_sockets
    create_unix_connection = create_unix_server = _no_sockets
    subprocess_exec = subprocess_shell = _no_processes  # type: ignore[assignment]


def adapt(module: Any) -> None:
    close = module.Runner.close

    def close_unless_detached(runner: Any) -> None:
        if not getattr(runner._loop, "detached", False):
            close(runner)

    module.Runner.close = close_unless_detached
    module.unix_events._DefaultEventLoopPolicy._loop_factory = EventLoop
    module.SelectorEventLoop = module.EventLoop = EventLoop
    get_event_loop = module.unix_events._DefaultEventLoopPolicy.get_event_loop

    def get_or_create(policy: Any) -> Any:
        # As before Python 3.14, on which most programs have yet to be tried.
        if policy._local._loop is None:
            policy.set_event_loop(EventLoop())
        return get_event_loop(policy)

    module.unix_events._DefaultEventLoopPolicy.get_event_loop = get_or_create
