"""The echo tool on the official Python SDK."""

import socket

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")


# Async, or each call would go to a thread. Unstructured, like the plugin's answer.
@server.tool(structured_output=False)
async def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
print(f"mcp http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
app = server.streamable_http_app(stateless_http=True, json_response=True)
config = uvicorn.Config(app, loop="uvloop", http="httptools", access_log=False, log_level="error")
uvicorn.Server(config).run([listener])
