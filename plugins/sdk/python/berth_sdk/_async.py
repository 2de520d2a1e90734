"""Runs `async def` handlers. asyncio is imported only by a plugin that has one."""

import importlib
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import cache
from types import CoroutineType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

P = ParamSpec("P")
T = TypeVar("T")


def blocking(handler: Callable[P, T | Awaitable[T]]) -> Callable[P, T]:
    """The same function, which returns only once its coroutine, if it gives one, has ended."""
    prepare(handler)

    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        result = handler(*args, **kwargs)
        return finish(result) if type(result) is CoroutineType else result

    return call


def prepare(handler: Callable[..., object]) -> None:
    """Gets asyncio into the snapshot, or each instance would have to import it."""
    if inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(inspect.unwrap(handler)):
        importlib.import_module("asyncio")


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    import asyncio

    loop = _loop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        # A task that went on in a later call would act for another caller.
        while tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))


@cache
def _loop() -> "AbstractEventLoop":
    """One for all calls, because clients and locks in globals stay bound to the loop that first used them."""
    import asyncio

    return asyncio.new_event_loop()
