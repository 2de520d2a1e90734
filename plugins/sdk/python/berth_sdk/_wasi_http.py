"""One exchange over wasi:http. A WASI resource must be dropped before its parent, hence every `with`."""

from dataclasses import dataclass

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

# The most that blocking-write-and-flush takes.
_WRITE_CHUNK = 4096
_READ_CHUNK = 64 * 1024

Reply = tuple[int, dict[str, str], bytes]


@dataclass
class Exchange:
    method: str
    scheme: str
    authority: str
    target: str
    headers: dict[str, str]

    def send(self, content: bytes, timeout: float | None) -> Reply:
        try:
            head = self._head()
            body = head.body()
            with outgoing_handler.handle(head, _options(timeout)) as pending:
                _write(body, content)
                with pending.subscribe() as ready:
                    ready.block()
                match pending.get():
                    case Ok(Ok(response)):
                        with response:
                            return _read(response)
                    case Ok(Err(code)):
                        raise ConnectionError(_cause(code))
                raise ConnectionError("no response")
        except Err as error:
            raise ConnectionError(_cause(error.value)) from None

    def _head(self) -> wasi.OutgoingRequest:
        fields = wasi.Fields.from_list([(name, value.encode()) for name, value in self.headers.items()])
        head = wasi.OutgoingRequest(fields)
        # The host reads a standard method from its name just as well.
        head.set_method(wasi.Method_Other(self.method))
        head.set_scheme(wasi.Scheme_Https() if self.scheme == "https" else wasi.Scheme_Http())
        head.set_authority(self.authority)
        head.set_path_with_query(self.target)
        return head


def _options(timeout: float | None) -> wasi.RequestOptions | None:
    if timeout is None:
        return None
    nanos = max(0, round(timeout * 1e9))
    options = wasi.RequestOptions()
    options.set_connect_timeout(nanos)
    options.set_first_byte_timeout(nanos)
    options.set_between_bytes_timeout(nanos)
    return options


def _write(body: wasi.OutgoingBody, content: bytes) -> None:
    try:
        with body.write() as stream:
            for start in range(0, len(content), _WRITE_CHUNK):
                stream.blocking_write_and_flush(content[start : start + _WRITE_CHUNK])
        wasi.OutgoingBody.finish(body, None)
    except Err:
        # The request was refused or answered early, and the response says more.
        return


def _read(response: wasi.IncomingResponse) -> Reply:
    headers: dict[str, str] = {}
    with response.headers() as fields:
        for name, value in fields.entries():
            text = value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
    chunks = []
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_READ_CHUNK))
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise ConnectionError(_cause(error.value)) from None
    return response.status(), headers, b"".join(chunks)


def _cause(error: object) -> str:
    if error is None:
        return "invalid method, host or path"
    if isinstance(error, streams.StreamError_LastOperationFailed):
        return error.value.to_debug_string()
    return repr(error).removeprefix("ErrorCode_").removesuffix("()")
