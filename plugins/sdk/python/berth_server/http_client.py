"""An MCP client's side of Streamable HTTP, and of the older HTTP+SSE, for an app in memory."""

import asyncio
import json
import os
from collections.abc import Coroutine
from urllib.parse import urlsplit

from . import connection, output
from .asgi import Response, Site
from .connection import TransportError

# The plugin's setting whose value is sent as the Authorization header.
AUTHORIZATION = "BERTH_AUTHORIZATION"


class Client:
    def __init__(self, site: Site, paths: list[str]) -> None:
        self._site = site
        self._paths = paths
        self._url = ""
        self._headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        if credentials := os.environ.get(AUTHORIZATION):
            self._headers["authorization"] = credentials
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._queue: asyncio.Queue[str] = asyncio.Queue()
        self._spawn(self._send_in_order())

    def put(self, message: str) -> None:
        self._queue.put_nowait(message)

    async def _send_in_order(self) -> None:
        await self._connect(await self._queue.get())
        while True:
            message = await self._queue.get()
            fields = json.loads(message)
            if "id" in fields and "method" in fields:
                self._spawn(self._send_request(message, fields["id"]))
            else:
                await self._post(self._url, message)

    async def _connect(self, initialize: str) -> None:
        """Finds the endpoint, by sending the first message to each path until one takes it."""
        refusals = []
        for path in self._paths:
            answers: list[str] = []
            response = await self._post(path, initialize, answers)
            if response.status in (307, 308):
                path = urlsplit(response.headers["location"]).path
                response = await self._post(path, initialize, answers)
            if answers and response.status == 200:
                self._begin_session(path, response, answers)
                return
            if response.status == 200 and "mcp-session-id" in response.headers:
                # mcp 1 runs the lifespan for each session, and only logs what that raises.
                raise TransportError(f"{output.last_words()}\nThe server's session ended without an answer.".strip())
            if response.status == 405 and await self._open_old_stream(path):
                await self._post(self._url, initialize)
                return
            if response.status in (401, 403):
                advice = f"Give the plugin a secret {AUTHORIZATION} with the Authorization header that it expects"
                raise TransportError(f"The server answered {response.status} at {path}. {advice}")
            refusals.append(f"{path} answered {response.status}")
        raise TransportError(f"The server's app has no MCP endpoint that berth can find: {', '.join(refusals)}")

    def _begin_session(self, path: str, response: Response, answers: list[str]) -> None:
        self._url = path
        if version := json.loads(answers[-1]).get("result", {}).get("protocolVersion"):
            self._headers["mcp-protocol-version"] = version
        if session := response.headers.get("mcp-session-id"):
            self._headers["mcp-session-id"] = session
            # It carries what belongs to no request, such as a change of a list.
            stream = Response(lambda _, data: connection.sent.append(data))
            self._spawn(self._site.request("GET", path, self._headers, b"", stream))
        connection.sent.extend(answers)

    async def _open_old_stream(self, path: str) -> bool:
        opened: asyncio.Future[None] = self._loop.create_future()

        def take(name: str, data: str) -> None:
            if name == "endpoint":
                self._url = urlsplit(data)._replace(scheme="", netloc="").geturl()
                opened.set_result(None)
            else:
                connection.sent.append(data)

        stream = self._spawn(self._site.request("GET", path, self._headers, b"", Response(take)))
        await asyncio.wait([opened, stream], return_when=asyncio.FIRST_COMPLETED)
        return opened.done()

    async def _send_request(self, message: str, request_id: object) -> None:
        response = await self._post(self._url, message)
        if response.status == 404:
            raise TransportError("The server has ended its session")
        if response.status >= 300:
            reason = f"The server answered {response.status}: {response.body[:500].decode(errors='replace')}"
            error = {"code": -32603, "message": reason}
            connection.sent.append(json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}))

    async def _post(self, url: str, message: str, answers: list[str] | None = None) -> Response:
        received = connection.sent if answers is None else answers
        response = Response(lambda _, data: received.append(data))
        await self._site.request("POST", url, self._headers, message.encode(), response)
        if response.status == 200 and b'"jsonrpc"' in response.body:
            received.append(response.body.decode())
        return response

    def _spawn(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finish)
        return task

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            connection.failures.append(error)
