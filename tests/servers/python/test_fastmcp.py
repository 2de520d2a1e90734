"""A file that only defines a fastmcp server."""

import shutil

import pytest
from mcp import Client, types
from support.berth import FIXTURES, FULL, Daemon, Plugin, build
from support.clients import call, in_both_eras

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not FULL, reason="needs FULL=1")]


@pytest.fixture(scope="module")
def notes(tmp_path_factory: pytest.TempPathFactory) -> Plugin:
    folder = tmp_path_factory.mktemp("notes")
    project = shutil.copytree(FIXTURES / "notes", folder / "project")
    for file in project.glob("*.*"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    return build(folder, project)


@pytest.fixture(scope="module", params=["plugin", "call"])
def url(request: pytest.FixtureRequest, daemon: Daemon, notes: Plugin) -> str:
    return daemon.host(notes, isolation=request.param)


async def answer(context: object, question: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"value": question.message.upper()})


@in_both_eras
async def test_both_ways_of_asking_reach_any_client(url: str, mode: str) -> None:
    async with Client(url, mode=mode, elicitation_callback=answer) as client:
        assert await call(client, "title") == "TITLE?"
        assert await call(client, "tag") == "tagged TAG?"


async def test_it_runs_in_its_folder(url: str) -> None:
    async with Client(url) as client:
        assert (await client.call_tool("files")).structured_content == {"result": ["notes.py", "requirements.txt"]}
        assert await call(client, "masks_errors") == "false"


async def test_a_random_value_at_the_top_level_is_not_in_the_snapshot(daemon: Daemon, notes: Plugin) -> None:
    async with Client(daemon.host(notes, isolation="call")) as client:
        assert await call(client, "instance") != await call(client, "instance")


async def test_a_library_sees_a_variable_that_it_reads_at_its_import(daemon: Daemon, notes: Plugin) -> None:
    config = {"FASTMCP_MASK_ERROR_DETAILS": "true", "FASTMCP_TRANSPORT": "http", "FASTMCP_STATELESS_HTTP": "true"}
    async with Client(daemon.host(notes, config=config), elicitation_callback=answer) as client:
        assert await call(client, "masks_errors") == "true"
        assert await call(client, "title") == "TITLE?"
