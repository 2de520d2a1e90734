"""The types of the host's interfaces, for a Python that is not in wasm. A test supplies the functions."""

from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import NoReturn

Headers = list[tuple[str, str]]
Cause = Enum("Cause", "INVALID DENIED TIMEOUT CONNECTION TLS REDIRECTS DECODING TOO_LARGE", start=0)


@dataclass
class Err(Exception):
    value: object


@dataclass
class Request:
    method: str
    url: str
    headers: Headers
    body: bytes
    follow_redirects: bool
    decompress: bool
    timeout_ms: int | None


@dataclass
class Head:
    status: int
    url: str
    headers: Headers


@dataclass
class Error:
    cause: Cause
    message: str


@dataclass
class Response:
    head: Head
    body: bytes


@dataclass
class Event:
    id: int
    head: Head | None
    body: bytes
    done: bool
    error: Error | None


def no_host(*args: object) -> NoReturn:
    raise RuntimeError("there is no berth host here; in a test, use `with berth_sdk.testing.Host(plugin)`")


environment = SimpleNamespace(variables=no_host)
http = SimpleNamespace(
    **{cls.__name__: cls for cls in (Cause, Request, Head, Error, Response, Event)},
    **dict.fromkeys(("send", "start", "wait", "cancel"), no_host),
)
