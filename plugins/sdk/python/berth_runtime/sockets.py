"""No sockets and no DNS. Addresses still parse, since programs check them before they send a request."""

import re
import socket
from contextlib import suppress
from typing import Any

from .system import no_sockets


def _address(host: str | bytes | None) -> str:
    text = host.decode() if isinstance(host, bytes) else host or "localhost"
    if re.fullmatch(r"(.*\.)?localhost\.?", text, re.IGNORECASE):
        return "127.0.0.1"
    with suppress(OSError):
        if ":" in text:
            return socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, text))
        return socket.inet_ntoa(socket.inet_aton(text))
    raise socket.gaierror(socket.EAI_FAIL, f"a berth plugin cannot look up {text}; it reaches hosts over HTTP")


def _address_info(
    host: str | bytes | None, port: str | int | None, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> list[tuple[object, ...]]:
    address = _address(host)
    number = {"http": 80, "https": 443}.get(str(port)) or int(port or 0)
    kind = socket.SocketKind(type or socket.SOCK_STREAM)
    if ":" in address:
        return [(socket.AF_INET6, kind, proto, "", (address, number, 0, 0))]
    return [(socket.AF_INET, kind, proto, "", (address, number))]


def adapt(module: Any) -> None:
    module.socket.__init__ = module.socketpair = module.create_connection = no_sockets
    module.getaddrinfo = _address_info
    module.gethostbyname = _address
    module.gethostbyname_ex = module.gethostbyaddr = lambda host: (host, [], [_address(host)])
    module.gethostname = lambda: "localhost"
