"""Makes ordinary Python libraries work in a berth component, which has no threads, sockets or processes.

A component is a snapshot of the interpreter. Call `install` at build time, before any library is
imported, and `start` at the top of every exported function.
"""

import sys
from functools import cache

from . import environment, imports, instance, standins

__all__ = ["install", "start"]

# The adapter of each library. It is loaded with the library, so a plugin pays only for what it uses.
_ADAPTERS = {
    "threading": "threads",
    "queue": "threads:adapt_queue",
    "concurrent.futures.thread": "threads:adapt_executor",
    "asyncio": "loop",
    "anyio": "anyio_threads:preload",
    "anyio._backends._asyncio": "anyio_threads",
    "anyio.from_thread": "anyio_threads:adapt_portal",
    "socket": "sockets",
    "subprocess": "system:adapt_subprocess",
    "io": "devnull",
    "os": "system:adapt_os",
    "tempfile": "system:adapt_tempfile",
    "time": "clocks",
}

HTTP_ADAPTERS = {
    "http.client": "clients.http_client",
    "httplib2": "clients.http_client:adapt_httplib2",
    "urllib3": "clients.urllib3",
    "httpx": "clients.httpx",
    "httpx2": "clients.httpx",
    "aiohttp": "clients.aiohttp",
}


@cache
def install() -> None:
    """Only the first call does anything."""
    environment.empty()
    imports.install(_ADAPTERS | HTTP_ADAPTERS, standins.NAMES)


def start() -> None:
    """Replaces what the snapshot must not hand down to an instance. Only the first call does anything."""
    if instance.started:
        return
    instance.start()
    environment.fill()
    sys.dont_write_bytecode = True
    if random := sys.modules.get("random"):
        random.seed()
    if tempfile := sys.modules.get("tempfile"):
        # It has a generator of its own.
        vars(tempfile)["_name_sequence"] = None
