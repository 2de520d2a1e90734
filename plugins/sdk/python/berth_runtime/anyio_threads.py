"""anyio's worker threads on the scheduler. `from_thread` then works as it is."""

import asyncio
import importlib
import sys
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any

from . import scheduler


def adapt(module: Any) -> None:
    backend = module.AsyncIOBackend
    thread_locals = vars(module.threadlocals)

    def in_worker(loop: object, scope: object, function: Callable[..., object], args: tuple[object, ...]) -> object:
        # Every job shares the thread's locals with the job that it interrupts.
        outer = dict(thread_locals)
        try:
            with module.claim_worker_thread(backend, loop):
                thread_locals["current_cancel_scope"] = scope
                return function(*args)
        except StopIteration as error:
            raise RuntimeError("coroutine raised StopIteration") from error
        finally:
            thread_locals.clear()
            thread_locals.update(outer)

    async def run_sync(
        function: Callable[..., object],
        args: tuple[object, ...],
        abandon_on_cancel: bool = False,
        limiter: Any = None,
    ) -> object:
        await backend.checkpoint()
        loop = asyncio.get_running_loop()
        async with limiter or backend.current_default_thread_limiter():
            with module.CancelScope(shield=not abandon_on_cancel) as own:
                scope = own if abandon_on_cancel else own._parent_scope or own
                future = loop.create_future()
                context = _without_async_library()

                def work() -> None:
                    if not future.cancelled():
                        _settle(future, lambda: context.run(in_worker, loop, scope, function, args))

                scheduler.jobs.append(scheduler.Job(work))
                return await future

    backend.run_sync_in_worker_thread = staticmethod(run_sync)


def preload(anyio: Any) -> None:
    """anyio imports its backend on first use, which would be in every instance."""
    importlib.import_module("anyio._backends._asyncio")


def adapt_portal(from_thread: Any) -> None:
    # A portal compares threads to learn whether it is called from its own loop.
    from_thread.get_ident = lambda: id(asyncio._get_running_loop())


def _without_async_library() -> Context:
    context = copy_context()
    if sniffio := sys.modules.get("sniffio"):
        context.run(sniffio.current_async_library_cvar.set, None)
    return context


def _settle(future: asyncio.Future[object], call: Callable[[], object]) -> None:
    try:
        result = call()
    except BaseException as error:
        if not future.cancelled():
            future.set_exception(error)
    else:
        if not future.cancelled():
            future.set_result(result)
