"""The official Python client, in either era."""

from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from daemon import serve

pytestmark = pytest.mark.anyio
in_both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])
VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("berth")) as daemon:
        daemon.admin("PUT", "/tenants/rival", json={})
        yield daemon


@asynccontextmanager
async def connect(daemon, key, mode, statuses=None, **options):
    async def record(response):
        if statuses is not None and response.request.method == "POST":
            statuses.append(response.status_code)

    headers = {"authorization": f"Bearer {key['key']}"} if key else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90, event_hooks={"response": [record]}) as http,
        Client(streamable_http_client(daemon.url, http_client=http), mode=mode, **options) as client,
    ):
        assert client.protocol_version == VERSIONS[mode]
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text


@in_both_eras
async def test_lists_and_calls_an_uploaded_plugin(daemon, mode):
    async with connect(daemon, daemon.new_key(), mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["echo"].input_schema["required"] == ["text"]
        assert await call(client, "echo", text="héllo ⚓") == "héllo ⚓"


@in_both_eras
@pytest.mark.parametrize("tenant", [None, "rival"])
async def test_is_refused_without_a_key_of_the_tenant(daemon, mode, tenant):
    statuses = []
    with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
        async with connect(daemon, tenant and daemon.new_key(tenant), mode, statuses):
            pytest.fail("the client connected")
    assert set(statuses) == {401}


@in_both_eras
async def test_is_refused_as_soon_as_its_key_is_revoked(daemon, mode):
    key, statuses = daemon.new_key(), []
    async with connect(daemon, key, mode, statuses) as client:
        assert await call(client, "echo", text="before") == "before"
        daemon.admin("DELETE", f"/tenants/acme/keys/{key['id']}")
        with pytest.raises(MCPError):
            await call(client, "echo", text="after")
        assert statuses[-1] == 401


@in_both_eras
async def test_deletes_a_note_only_once_the_user_has_confirmed(daemon, mode):
    answers = [ElicitResult(action="decline"), ElicitResult(action="accept", content={"confirm": True})]
    questions = []

    async def ask(_context, params):
        questions.append(params.message)
        return answers.pop(0)

    async with connect(daemon, daemon.new_key(), mode, elicitation_callback=ask) as client:
        await call(client, "note_set", name="plan", text="sail")
        assert await call(client, "note_delete", name="plan") == "kept plan"
        assert (await client.read_resource("note://plan")).contents[0].text == "sail"
        assert await call(client, "note_delete", name="plan") == "deleted plan"
        with pytest.raises(MCPError, match=r"(?i)not found"):
            await client.read_resource("note://plan")
    assert questions == ['Delete the note "plan"?'] * 2


async def test_listens_for_a_change(daemon):
    async with (
        connect(daemon, daemon.new_key(), "auto") as client,
        client.listen(resource_subscriptions=["note://watched"]) as events,
    ):
        await call(client, "note_set", name="watched", text="changed")
        assert (await anext(aiter(events))).uri == "note://watched"
