"""Published servers, installed by name, list and answer as they do natively."""

import re
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import pytest
from mcp import Client
from support.berth import FULL, Daemon, build
from support.clients import install_natively, native_client
from support.upstream import Upstream

pytestmark = pytest.mark.anyio

CALLS = 1000 if FULL else 200
MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:]+")


@dataclass(frozen=True)
class Published:
    requirement: str
    # In these and in `variables`, {origin} stands for the mock's.
    calls: list[tuple[str, dict[str, str]]]
    # What at least one answer holds, so that two servers that fail alike do not pass.
    expected: str
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # What a native install must add by hand.
    natively: list[str] = field(default_factory=list)


TIME_CALLS = [
    ("convert_time", {"source_timezone": "Asia/Tokyo", "time": "16:30", "target_timezone": "Asia/Kathmandu"}),
    ("get_current_time", {"timezone": "Asia/Kolkata"}),
    ("convert_time", {"source_timezone": "UTC", "time": "25:00", "target_timezone": "UTC"}),
]
IN_UTC = ["--local-timezone", "UTC"]
SERVERS = [
    Published("mcp-server-time==2025.9.25", TIME_CALLS, "-3.25h", IN_UTC, natively=["mcp<2"]),
    Published("mcp-server-time==2026.10.19", TIME_CALLS, "-3.25h", IN_UTC),
    Published(
        "mcp-server-fetch==2026.10.24",
        [("fetch", {"url": f"{{origin}}/{path}"}) for path in ("article", "moved", "stock/fig", "private", "gone")],
        "# Tides",
        ["--allow-private-ips"],
    ),
    Published(
        "prometheus-mcp-server==1.6.2",
        [("execute_query", {"query": "node_load1"}), ("list_metrics", {}), ("get_targets", {})],
        '"__name__":"node_load1"',
        variables={"PROMETHEUS_URL": "{origin}"},
    ),
]


async def catalog(client: Client) -> dict[str, object]:
    offers = client.server_capabilities
    tools = (await client.list_tools()).tools
    prompts = (await client.list_prompts()).prompts if offers.prompts else []
    resources = (await client.list_resources()).resources if offers.resources else []
    entries = [*tools, *prompts, *resources]
    return {f"{type(each).__name__} {each.name}": each.model_dump(exclude_none=True) for each in entries}


async def outcome(client: Client, tool: str, arguments: dict[str, str]) -> str:
    result = await client.call_tool(tool, arguments)
    texts = [block.text for block in result.content]
    return MOMENT.sub("<moment>", f"{bool(result.is_error)} {texts} {result.structured_content}")


@pytest.mark.parametrize("server", SERVERS if FULL else SERVERS[:2], ids=lambda server: server.requirement)
async def test_lists_and_answers_as_natively(server: Published, daemon: Daemon, web: Upstream, tmp_path: Path) -> None:
    def filled(values: dict[str, str]) -> dict[str, str]:
        return {name: value.format(origin=web.origin) for name, value in values.items()}

    calls = [(tool, filled(arguments)) for tool, arguments in server.calls]
    scripts = install_natively(tmp_path / "native", server.requirement, "tzdata", *server.natively)
    script = scripts / server.requirement.partition("=")[0]
    async with native_client(script, server.arguments, filled(server.variables)) as client:
        listed = await catalog(client)
        answers = [await outcome(client, *each) for each in calls]
    assert any(server.expected in each for each in answers), answers

    plugin = build(tmp_path, "--pypi", server.requirement, "--", *server.arguments)
    url = daemon.host(plugin, config=filled(server.variables), allowed_hosts=[web.origin])
    for mode in ("auto", "legacy"):
        async with Client(url, mode=mode) as client:
            assert await catalog(client) == listed
            for each, answer in islice(cycle(zip(calls, answers, strict=True)), CALLS // 2):
                assert await outcome(client, *each) == answer
