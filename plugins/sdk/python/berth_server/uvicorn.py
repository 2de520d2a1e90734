"""Makes uvicorn run its app's lifespan and then take requests from memory, without a socket."""

import asyncio
from typing import Any

from berth_runtime import scheduler

from . import connection, routes, sdk
from .asgi import Site
from .http_client import Client


def adapt_config(module: Any) -> None:
    create = module.Config.__init__

    def init(config: Any, *args: object, **kwargs: object) -> None:
        kwargs.update(reload=False, workers=1, loop="asyncio", ws="none", http="h11")
        # berth ends TLS, and the app's certificates are unlikely to be in the build.
        create(config, *args, **{name: value for name, value in kwargs.items() if not name.startswith("ssl_")})

    module.Config.__init__ = init


def adapt_server(module: Any) -> None:
    run = module.Server.run

    def run_blocking(server: Any, sockets: object = None) -> None:
        server.is_whole_program = scheduler.current is None
        run(server)

    module.Server.is_whole_program = False
    module.Server.run = run_blocking
    module.Server.serve = _serve


async def _serve(server: Any, sockets: object = None) -> None:
    config = server.config
    if not config.loaded:
        config.load()
    # Unlike "auto", this logs what a lifespan raises.
    if config.lifespan == "auto" and hasattr(config.app, "routes"):
        config.lifespan = "on"
    lifespan = server.lifespan = config.lifespan_class(config)
    await lifespan.startup()
    if lifespan.should_exit:
        raise SystemExit(3)
    server.started = True
    # A stdio server may have a second app, for health checks or metrics.
    if sdk.has_http_transport or server.is_whole_program:
        site = Site(config.loaded_app, config.port, getattr(lifespan, "state", {}))
        connection.attach(Client(site, routes.candidates(config.loaded_app)).put)
    await asyncio.Future()
