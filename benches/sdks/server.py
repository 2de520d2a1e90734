"""The echo and fetch tools on the official Python SDK. An argument names the certificate that fetch trusts."""

import socket
import ssl
import sys

import httpx
import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")
# One client for all calls, whose pool keeps every connection.
client = httpx.AsyncClient(
    verify=ssl.create_default_context(cafile=sys.argv[1] if sys.argv[1:] else None),
    limits=httpx.Limits(max_keepalive_connections=None),
    trust_env=False,
)


# Async, or each call would go to a thread. Unstructured, like the plugin's answer.
@server.tool(structured_output=False)
async def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


@server.tool(structured_output=False)
async def fetch(url: str) -> str:
    """Returns the body at a URL."""
    return (await client.get(url)).raise_for_status().text


listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
print(f"mcp http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
app = server.streamable_http_app(stateless_http=True, json_response=True)
config = uvicorn.Config(app, loop="uvloop", http="httptools", access_log=False, log_level="error")
uvicorn.Server(config).run([listener])
