"""urllib3, and with it requests."""

from collections.abc import Callable
from typing import Any

from ..bindings import http
from ..transfers import TransferError
from . import replace, wire
from .http_client import Socket


def adapt(urllib3: Any) -> None:
    def connector(scheme: str) -> Callable[[Any], None]:
        def connect(connection: Any) -> None:
            def failure(error: TransferError) -> Any:
                if error.cause is http.Cause.TLS:
                    return wire.os_error(error)
                return urllib3.exceptions.NewConnectionError(connection, str(error))

            connection.sock = Socket(connection, scheme, failure)
            connection.is_verified = True
            # Or a failure would be blamed on the proxy, which is not used.
            connection._has_connected_to_proxy = True

        return connect

    replace(urllib3.connection.HTTPConnection, connect=connector("http"))
    replace(urllib3.connection.HTTPSConnection, connect=connector("https"))
    # How a pool asks whether an idle connection has been dropped.
    replace(urllib3.util.wait, wait_for_socket=lambda *args, **kwargs: False)
