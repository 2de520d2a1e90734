"""A subscriber for the crash test: the official client listens once, and prints each URI that it hears of."""

import asyncio
import os
import sys
from contextlib import suppress

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import SubscriptionLost


async def listen(url, *uris):
    headers = {"authorization": f"Bearer {os.environ['KEY']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
        client.listen(resource_subscriptions=list(uris)) as events,
    ):
        print("listening", flush=True)
        with suppress(MCPError, SubscriptionLost):
            async for event in events:
                print(event.uri, flush=True)


asyncio.run(listen(*sys.argv[1:]))
