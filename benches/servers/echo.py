"""The echo tool on the official Python SDK, over stdio."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")


# Async, or natively each call would go to a thread.
@server.tool(structured_output=False)
async def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


if __name__ == "__main__":
    server.run()
