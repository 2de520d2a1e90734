"""Finds where in a web app the MCP endpoint is."""

from collections.abc import Iterator
from typing import Any


def candidates(app: object) -> list[str]:
    """Returns paths to try, the likeliest first. An app's other routes are left alone."""
    routes = list(_routes(app, ""))
    certain = [path for path, handler in routes if "streamable" in _describe(handler)]
    mounted = [path for path, handler in routes if path.endswith("/") and _is_plain_asgi(handler)]
    named = [path for path, _ in routes if path.rstrip("/").endswith(("mcp", "sse"))]
    return list(dict.fromkeys([*certain, *named, *mounted, "/mcp", "/sse", "/"]))


def _layers(app: Any) -> Iterator[Any]:
    """Middleware keeps what it wraps in `app`."""
    for _ in range(30):
        yield app
        if (app := getattr(app, "app", None)) is None:
            return


def _routes(app: object, prefix: str) -> Iterator[tuple[str, object]]:
    router = next((layer for layer in _layers(app) if hasattr(layer, "routes")), None)
    if router is None:
        yield prefix + "/", app
        return
    for route in router.routes:
        path = prefix + getattr(route, "path", "")
        if "{" in path:
            continue
        if hasattr(route, "endpoint"):
            yield path, route.endpoint
        elif hasattr(route, "app"):
            yield from _routes(route.app, path)


def _describe(handler: object) -> str:
    parts = [(type(layer), getattr(layer, "__qualname__", "")) for layer in _layers(handler)]
    return str(parts).lower()


def _is_plain_asgi(handler: object) -> bool:
    """As opposed to a page, or to static files."""
    return hasattr(handler, "__code__") and handler.__code__.co_argcount >= 3
