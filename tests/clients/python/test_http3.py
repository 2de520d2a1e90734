"""Calls and streams over HTTP/3."""

import asyncio
import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from daemon import relay, serve
from http3 import connect

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=berth"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=directory, check=True)
    return directory / "cert.pem"


@pytest.fixture(scope="module")
def flags(certificate):
    return ["--tls-cert", certificate, "--tls-key", certificate.with_name("key.pem"), "--http3", "--send-timeout=2s"]


@pytest.fixture(scope="module", params=["node", "relay"])
def daemon(request, flags, certificate, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("berth"), *flags, certificate=certificate) as daemon:
        if request.param == "node":
            yield daemon
            return
        with relay(daemon.url, *flags, certificate=certificate) as daemon.url:
            yield daemon


@pytest.fixture
async def connection(daemon, certificate):
    async with connect(daemon.url, daemon.new_key()["key"], certificate) as connection:
        yield connection


def test_is_advertised_over_tcp(daemon):
    assert f'h3=":{urlsplit(daemon.url).port}"' in daemon.api.get(daemon.url).headers["alt-svc"]


async def test_calls_share_a_connection(connection):
    texts = [f"call {number}" for number in range(32)]
    assert await asyncio.gather(*(connection.call("echo", text=text) for text in texts)) == texts


async def test_a_call_spans_many_packets(connection):
    text = "0123456789" * 30_000
    assert await connection.call("echo", text=text) == text


async def test_a_wrong_key_is_refused(daemon, certificate):
    async with connect(daemon.url, "wrong", certificate) as connection:
        assert (await connection.request("tools/list").headers)[":status"] == "401"


async def test_a_listen_stream_stays_open_beside_calls(connection):
    notes = ["first", "second"]
    wanted = {"resourceSubscriptions": [f"note://{name}" for name in notes]}
    stream = connection.request("subscriptions/listen", notifications=wanted)
    assert (await stream.headers)["content-type"] == "text/event-stream"
    assert (await stream.next_event())["method"] == "notifications/subscriptions/acknowledged"
    for name in notes:
        await connection.call("note_set", name=name, text="changed")
        event = await stream.next_event()
        assert (event["method"], event["params"]["uri"]) == ("notifications/resources/updated", f"note://{name}")
        assert event["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == "subscriptions/listen"


@pytest.fixture(scope="module")
def hostile(daemon):
    component = Path(os.environ["PLUGINS"], "hostile.wasm").read_bytes()
    daemon.admin("PUT", "/tenants/acme/servers/tools/plugins/hostile", content=component)


async def until_running(daemon, calls):
    """It gives up well before the calls' own deadline of 30 s."""
    async with asyncio.timeout(20):
        while daemon.admin("GET", "/tenants/acme/resources")["calls_in_flight"] != calls:
            await asyncio.sleep(0.05)


async def test_a_cancelled_request_ends_its_call(daemon, hostile, connection):
    response = connection.request("tools/call", name="sleep", arguments={"ms": 600_000})
    await until_running(daemon, 1)
    connection.cancel(response)
    await until_running(daemon, 0)
    assert await connection.call("sleep", ms=600) == "slept"


async def test_a_stream_that_takes_nothing_is_reset(hostile, connection):
    connection.stop_reading()
    response = connection.request("tools/call", name="flood", arguments={"bytes": 8 << 20})
    await asyncio.wait_for(response.was_reset.wait(), 60)
    assert await connection.call("echo", text="still here") == "still here"


async def test_a_connection_without_a_credential_is_closed(daemon, certificate):
    async with connect(daemon.url, "wrong", certificate) as connection:
        await asyncio.wait_for(connection.wait_closed(), 40)


async def test_a_control_frame_without_end_closes_the_connection(connection):
    assert await connection.call("echo", text="known") == "known"
    connection.begin_control_frame(length=1 << 40)
    await asyncio.wait_for(connection.wait_closed(), 40)
