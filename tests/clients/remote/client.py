"""The official Python client uses the open servers at the URLs that are given, in both eras, and prints what it got."""

import asyncio
import json
import sys

from mcp import Client
from mcp.types import ElicitResult


async def answer(_context: object, _question: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Ada"})


async def use(url: str, mode: str) -> dict:
    progress = []

    async def note(done: float, _total: float | None, _message: str | None) -> None:
        progress.append(done)

    async with Client(url, mode=mode, elicitation_callback=answer) as client:
        await client.call_tool("count", progress_callback=note)
        return {
            "version": client.protocol_version,
            "sum": (await client.call_tool("add", {"a": 1, "b": 2})).structured_content["sum"],
            "greeting": (await client.call_tool("greet")).content[0].text,
            "page": (await client.read_resource("far://pages/7")).contents[0].text,
            "prompt": (await client.get_prompt("plan", {"topic": "a trip"})).messages[0].content.text,
            "progress": progress,
        }


for url in sys.argv[1:]:
    for mode in ("auto", "legacy"):
        print(json.dumps(asyncio.run(use(url, mode))))
