"""What the rehearsal and the snapshot both do before any of the server's code runs."""

import sys

from berth_runtime.imports import when_imported

from . import output, placeholders, program, sdk, stdio, uvicorn, variables
from .plan import Plan

_ADAPTERS = {
    "mcp.server.stdio": stdio.adapt,
    "mcp.server.sse": sdk.adapt_sse,
    "mcp.server.streamable_http": sdk.adapt_streamable_http,
    "mcp.server.streamable_http_manager": sdk.adapt_session_manager,
    "mcp.server.request_state": sdk.adapt_request_state,
    "mcp.server.subscriptions": sdk.adapt_subscriptions,
    "mcp_types.methods": sdk.adapt_methods,
    "fastmcp.server.mixins.mcp_operations": sdk.adapt_fastmcp_operations,
    "fastmcp.utilities.cli": sdk.adapt_fastmcp_banner,
    "jsonschema": sdk.adapt_jsonschema,
    "uvicorn.config": uvicorn.adapt_config,
    "uvicorn.server": uvicorn.adapt_server,
}


def prepare() -> Plan:
    plan = Plan.read()
    output.install()
    program.set_up_paths(plan)
    placeholders.install(plan.unsupplied, plan.owns)
    variables.watch(plan)
    for module, adapt in _ADAPTERS.items():
        when_imported(module, adapt)
    sys.argv[:] = plan.argv
    return plan
