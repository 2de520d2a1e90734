"""MCP 2026-07-28 over aioquic, which shares no code with berth's QUIC stack."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aioquic.asyncio import QuicConnectionProtocol
from aioquic.buffer import encode_uint_var
from aioquic.h3.connection import H3_ALPN, ErrorCode, H3Connection
from aioquic.h3.events import HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.events import StreamReset

VERSION = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


class Response:
    def __init__(self, stream):
        self.stream = stream
        self.was_reset = asyncio.Event()
        self.headers = asyncio.get_running_loop().create_future()
        self.body = asyncio.StreamReader()

    async def json(self):
        return json.loads(await self.body.read())

    async def next_event(self):
        async for line in self.body:
            if line.startswith(b"data:"):
                return json.loads(line.removeprefix(b"data:"))
        raise AssertionError("the stream ended")


class Connection(QuicConnectionProtocol):
    def __init__(self, quic, url, key):
        super().__init__(quic)
        self.url, self.key = url, key
        self.http = H3Connection(quic)
        self.responses = {}

    def quic_event_received(self, event):
        if isinstance(event, StreamReset):
            self.responses[event.stream_id].was_reset.set()
            return
        for received in self.http.handle_event(event):
            response = self.responses[received.stream_id]
            if isinstance(received, HeadersReceived):
                response.headers.set_result({name.decode(): value.decode() for name, value in received.headers})
            else:
                response.body.feed_data(received.data)
            if received.stream_ended:
                response.body.feed_eof()

    def request(self, method, **params):
        """The JSON-RPC id is the method's name."""
        headers = {
            ":method": "POST",
            ":scheme": "https",
            ":authority": self.url.netloc,
            ":path": self.url.path,
            "authorization": f"Bearer {self.key}",
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": VERSION,
            "mcp-method": method,
        }
        if "name" in params:
            headers["mcp-name"] = params["name"]
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": {**params, "_meta": META}}
        stream = self._quic.get_next_available_stream_id()
        self.responses[stream] = Response(stream)
        self.http.send_headers(stream, [(name.encode(), value.encode()) for name, value in headers.items()])
        self.http.send_data(stream, json.dumps(message).encode(), end_stream=True)
        self.transmit()
        return self.responses[stream]

    def cancel(self, response):
        self._quic.stop_stream(response.stream, ErrorCode.H3_REQUEST_CANCELLED)
        self.transmit()

    def begin_control_frame(self, length):
        reserved_type = 0x21
        header = encode_uint_var(reserved_type) + encode_uint_var(length)
        self._quic.send_stream_data(self.http._local_control_stream_id, header)
        self.transmit()

    def stop_reading(self):
        """aioquic makes room on a stream as soon as data arrives, read or not."""
        self._quic._write_stream_limits = lambda **_: None

    async def call(self, tool, **arguments):
        answer = await self.request("tools/call", name=tool, arguments=arguments).json()
        assert "result" in answer and not answer["result"].get("isError"), answer
        return answer["result"]["content"][0]["text"]


@asynccontextmanager
async def connect(url, key, certificate):
    """Not through aioquic's own `connect`, which binds every interface and needs IPv6."""
    url = urlsplit(url)
    configuration = QuicConfiguration(alpn_protocols=H3_ALPN, server_name=url.hostname, cafile=str(certificate))
    quic = QuicConnection(configuration=configuration)
    transport, connection = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Connection(quic, url, key), local_addr=("127.0.0.1", 0)
    )
    try:
        connection.connect((url.hostname, url.port))
        await connection.wait_connected()
        yield connection
    finally:
        connection.close()
        transport.close()
