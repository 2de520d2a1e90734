"""How a handler stops without a result."""

from ._json import Object


class ToolError(Exception):
    """From a tool, a result with `isError` that the model can read. From other handlers, error -32603.

    Any other exception does the same, and also writes its traceback to the plugin's log.
    """


class RpcError(Exception):
    """A JSON-RPC error. It fails a task, and from a filter it refuses the message."""

    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class InvalidParams(RpcError):
    def __init__(self, message: str) -> None:
        super().__init__(-32602, message)


class ResourceNotFound(RpcError):
    def __init__(self, uri: str) -> None:
        super().__init__(-32002, f"resource not found: {uri}", {"uri": uri})


class MissingCapabilities(RpcError):
    """`required` has the shape of client capabilities, such as `{"sampling": {}}`."""

    def __init__(self, required: Object) -> None:
        super().__init__(-32021, "the client lacks a required capability", {"requiredCapabilities": required})


# These two are not `Exception`s, so that a handler's `except Exception` lets them through.


class NeedInput(BaseException):
    def __init__(self, requests: Object) -> None:
        self.requests = requests


class Paused(BaseException):
    def __init__(self, millis: int, message: str | None) -> None:
        self.millis = millis
        self.message = message
