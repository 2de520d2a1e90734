"""Runs, on the one stack there is, the work that a program gave to threads.

Such a job begins when the code that started it waits, and runs to its end. If it waits in turn, other
jobs and the event loops that it interrupted run on top of it. It cannot be set aside and resumed.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any, Protocol

from . import transfers
from .instance import clock

# How many seconds in all a thread that nobody joins may sleep. It holds up the call meanwhile.
PATIENCE = 1.0


class Deadlock(RuntimeError):
    def __init__(self) -> None:
        super().__init__("this would wait for ever: a plugin has no threads, and nothing else is left to run")


class Abandoned(BaseException):
    """Unwinds a background thread that would keep the rest of the program from running."""


class Loop(Protocol):
    def due_in(self) -> float | None: ...
    def step(self) -> bool: ...


class Job:
    """`patience` is None for a job whose end somebody awaits."""

    def __init__(self, work: Callable[[], object], delay: float = 0, patience: float | None = None) -> None:
        self.work = work
        self.due = clock() + delay
        self.patience = patience
        # Whether the code that it interrupted could go on. None if that has something else to wait for.
        self.has_served: Callable[[], object] | None = None

    def spend(self, seconds: float) -> None:
        """Ends a background job that is about to wait too long, unless all else waits for it."""
        if self.patience is None or (self.has_served and not self.has_served() and not jobs):
            return
        if seconds > self.patience:
            raise Abandoned
        self.patience -= seconds


jobs: list[Job] = []
# The loops that would be running in other threads.
loops: list[Loop] = []
current: Job | None = None


def wait_until(condition: Callable[[], object], timeout: float | None = None) -> bool:
    """Runs other work until the condition holds. False if the time ran out first."""
    deadline = None if timeout is None else clock() + timeout
    while not condition():
        left = None if deadline is None else deadline - clock()
        if left is not None and left <= 0:
            return False
        if not advance(left, condition):
            raise Abandoned if in_background() else Deadlock
    return True


def advance(timeout: float | None, wanted: Callable[[], object], idle: Loop | None = None) -> bool:
    """Does one piece of other work, or else waits for at most `timeout`. False if nothing can ever happen.

    `wanted` is what the caller waits for. `idle` is the calling loop, which that work may step.
    """
    # Loops go first, since each job that begins may deepen the stack.
    for loop in loops:
        due_in = loop.due_in()
        if due_in == 0:
            _step(loop, idle)
            return True
        timeout = _sooner(timeout, due_in)
    for job in jobs:
        due_in = job.due - clock()
        if due_in <= 0:
            if timeout is None and not transfers.unfinished:
                job.has_served = wanted
            _run(job, idle)
            return True
        timeout = _sooner(timeout, due_in)
    if timeout is None and not transfers.unfinished:
        return False
    _idle(timeout)
    return True


def run_due_jobs() -> None:
    while job := next((job for job in jobs if job.due <= clock()), None):
        _run(job)


def in_background() -> bool:
    return current is not None and current.patience is not None


def _sooner(one: float | None, other: float | None) -> float | None:
    return other if one is None else one if other is None else min(one, other)


def _idle(timeout: float | None) -> None:
    if current and timeout and not transfers.unfinished:
        current.spend(timeout)
    if timeout != 0 or transfers.unfinished:
        transfers.poll(timeout)


def _run(job: Job, idle: Loop | None = None) -> None:
    jobs.remove(job)
    with _as_other_thread(job, idle):
        Context().run(job.work)


def _step(loop: Loop, idle: Loop | None) -> None:
    loops.remove(loop)
    goes_on = True
    try:
        with _as_other_thread(None, idle):
            goes_on = loop.step()
    finally:
        if goes_on:
            loops.append(loop)
    # A loop that is always busy must not starve the others.
    _idle(0)


@contextmanager
def _as_other_thread(job: Job | None, idle: Loop | None) -> Iterator[None]:
    """Hides the running event loop and its task, as another thread would not see them."""
    global current
    outer, current = current, job
    asyncio: Any = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    if loop:
        task = asyncio.tasks._swap_current_task(loop, None)
        asyncio._set_running_loop(None)
    if idle:
        loops.append(idle)
    try:
        yield
    finally:
        current = outer
        if idle:
            loops.remove(idle)
        if loop:
            asyncio._set_running_loop(loop)
            asyncio.tasks._swap_current_task(loop, task)


def sleep(seconds: float) -> None:
    deadline = clock() + seconds
    if current:
        current.spend(seconds)
    else:
        run_due_jobs()
    while (left := deadline - clock()) > 0:
        # Jobs that sleep take turns, or a hundred of them would be on the stack at once.
        if current:
            transfers.poll(left)
        else:
            advance(left, lambda: True)
