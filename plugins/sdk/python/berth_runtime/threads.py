"""`threading`, `queue` and `ThreadPoolExecutor` on the scheduler."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import scheduler
from .scheduler import Abandoned, Job


class _Waiter:
    """The lock on which `Condition.wait` blocks. Events, queues, semaphores and futures all wait there."""

    def __init__(self) -> None:
        self._held = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._held and blocking:
            scheduler.wait_until(lambda: not self._held, None if timeout < 0 else timeout)
        was_free, self._held = not self._held, True
        return was_free

    def release(self) -> None:
        self._held = False


def adapt(threading: Any) -> None:
    def start(thread: Any) -> None:
        if thread._started.is_set():
            raise RuntimeError("threads can only be started once")
        thread._started.set()
        thread._ident = id(thread)
        delay = 0
        if type(thread).run is threading.Timer.run:
            delay, thread.interval = thread.interval, 0
        thread._job = Job(lambda: _run(thread), delay, scheduler.PATIENCE)
        scheduler.jobs.append(thread._job)

    def join(thread: Any, timeout: float | None = None) -> None:
        if not thread._started.is_set():
            raise RuntimeError("cannot join thread before it is started")
        if is_alive(thread):
            thread._job.patience = timeout
            scheduler.wait_until(lambda: not is_alive(thread), timeout)

    def is_alive(thread: Any) -> bool:
        return thread is threading.main_thread() or getattr(thread, "_job", None) is not None

    def cancel(timer: Any) -> None:
        timer.finished.set()
        if getattr(timer, "_job", None) in scheduler.jobs:
            scheduler.jobs.remove(timer._job)
            timer._job = None

    threading._allocate_lock = _Waiter
    threading.Thread.start = start
    threading.Thread.join = join
    threading.Thread.is_alive = is_alive
    threading.Timer.cancel = cancel


def _run(thread: Any) -> None:
    try:
        if context := getattr(thread, "_context", None):
            context.run(thread.run)
        else:
            thread.run()
    except Abandoned as reason:
        # One with arguments has left its event loop running, so nothing is lost.
        if not reason.args:
            print(
                f"The thread {thread.name} was ended: a plugin's threads cannot wait in the background.",
                file=sys.stderr,
            )
    except BaseException:
        thread._invoke_excepthook(thread)
    finally:
        thread._job = None


def adapt_queue(queue: Any) -> None:
    # The one written in C would block without letting other work run.
    queue.SimpleQueue = queue._PySimpleQueue


def adapt_executor(module: Any) -> None:
    create = module.ThreadPoolExecutor.__init__

    def init(
        pool: Any,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[object, ...] = (),
    ) -> None:
        create(pool, max_workers, thread_name_prefix, initializer, initargs)
        pool._unfinished = set()
        pool._setup = [lambda: initializer(*initargs)] if initializer else []

    def submit(pool: Any, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
        if pool._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = module._base.Future()

        def work() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                if pool._setup:
                    pool._setup.pop()()
                result = function(*args, **kwargs)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)

        pool._unfinished.add(future)
        future.add_done_callback(pool._unfinished.discard)
        scheduler.jobs.append(Job(work))
        return future

    def shutdown(pool: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
        pool._shutdown = True
        for future in list(pool._unfinished) if cancel_futures else ():
            future.cancel()
        if wait:
            # A job lower on the stack cannot end before this one.
            with suppress(scheduler.Deadlock):
                scheduler.wait_until(lambda: not pool._unfinished)

    module.ThreadPoolExecutor.__init__ = init
    module.ThreadPoolExecutor.submit = submit
    module.ThreadPoolExecutor.shutdown = shutdown
