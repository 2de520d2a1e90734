"""A server on the Python SDK, at the port that is given. It speaks both eras, and only the handshake at /old."""

import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Completion
from pydantic import BaseModel
from starlette.responses import Response

server = MCPServer("far")


class Sum(BaseModel):
    sum: float


class Name(BaseModel):
    name: str


def ask_name() -> Elicit[Name]:
    return Elicit("Who?", Name)


@server.tool()
def add(a: float, b: float) -> Sum:
    return Sum(sum=a + b)


@server.tool()
async def count(context: Context) -> str:
    for progress in (1, 2):
        await context.report_progress(progress, 2)
    return "counted"


@server.tool()
def greet(who: Annotated[Name, Resolve(ask_name)]) -> str:
    return f"Hello, {who.name}"


@server.tool()
def fail() -> str:
    raise ToolError("out of stock")


@server.prompt()
def plan(topic: str) -> str:
    return f"Plan {topic}"


@server.resource("far://pages/{id}")
def page(id: str) -> str:
    return f"Page {id}"


@server.completion()
async def complete(_ref, argument, _context) -> Completion:
    return Completion(values=[f"{argument.value}ing"])


both_eras = server.streamable_http_app()


async def app(scope, receive, send) -> None:
    if scope.get("path") != "/old":
        await both_eras(scope, receive, send)
    elif (b"mcp-method", b"server/discover") in scope["headers"]:
        await Response(status_code=400)(scope, receive, send)
    else:
        await both_eras({**scope, "path": "/mcp"}, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_keep_alive=600)
