"""Adapts the MCP SDKs to having berth as their one client."""

import base64
import json
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from . import connection

# The host opens every connection with this revision, and also understands the other's `input_required`.
HANDSHAKE_REVISION = "2025-11-25"
INPUT_REQUIRED_REVISION = "2026-07-28"

has_http_transport = False


def _after_init(cls: Any, change: Callable[[Any], None]) -> None:
    create = cls.__init__

    def init(self: object, *args: object, **kwargs: object) -> None:
        create(self, *args, **kwargs)
        change(self)

    cls.__init__ = init


def _note_http_transport(transport: object) -> None:
    global has_http_transport
    has_http_transport = True


def adapt_session_manager(module: Any) -> None:
    def keep_one_session(manager: Any) -> None:
        _note_http_transport(manager)
        # Only on a session's streams can a handler report progress and ask questions.
        manager.stateless = False
        manager.json_response = False
        manager.session_idle_timeout = None
        # These guard against DNS rebinding, by host names that a request in memory does not have.
        manager.security_settings = None

    _after_init(module.StreamableHTTPSessionManager, keep_one_session)


def adapt_streamable_http(module: Any) -> None:
    _after_init(module.StreamableHTTPServerTransport, _note_http_transport)


def adapt_sse(module: Any) -> None:
    _after_init(module.SseServerTransport, _note_http_transport)


def adapt_request_state(module: Any) -> None:
    """The host seals a request's state itself, and may hand it to any instance."""

    def seal(codec: object, payload: bytes) -> str:
        return base64.urlsafe_b64encode(payload).decode()

    def unseal(codec: object, token: str) -> bytes:
        return base64.urlsafe_b64decode(token)

    codec = module.AESGCMRequestStateCodec
    codec.__init__ = lambda self, keys: None
    codec.seal = seal
    codec.unseal = unseal


def adapt_methods(module: Any) -> None:
    """Lets a handler return `input_required` on the host's connection."""
    serialize = module.serialize_server_result

    def serialize_server_result(method: str, version: str, data: Mapping[str, object], **options: object) -> object:
        if data.get("resultType") == "input_required":
            version = INPUT_REQUIRED_REVISION
        return serialize(method, version, data, **options)

    module.serialize_server_result = serialize_server_result


def adapt_subscriptions(module: Any) -> None:
    """The SDK tells of changes only on `subscriptions/listen`, which the host's connection does not have."""
    publish = module.InMemorySubscriptionBus.publish

    async def publish_to_host_too(bus: object, event: object) -> None:
        notification = module.event_to_notification(event, {}).model_dump(mode="json", by_alias=True, exclude_none=True)
        connection.sent.append(json.dumps({"jsonrpc": "2.0", **notification}))
        await publish(bus, event)

    module.InMemorySubscriptionBus.publish = publish_to_host_too


class _RevisionsForResult:
    """fastmcp has no hook for the same: its handlers test the revision in line, beside their `result`."""

    def __init__(self, revisions: Collection[str]) -> None:
        self._revisions = revisions

    def __contains__(self, revision: str) -> bool:
        return revision in self._revisions or hasattr(sys._getframe(1).f_locals.get("result"), "input_required")


def adapt_fastmcp_operations(module: Any) -> None:
    if hasattr(module, "MODERN_PROTOCOL_VERSIONS"):
        module.MODERN_PROTOCOL_VERSIONS = _RevisionsForResult(module.MODERN_PROTOCOL_VERSIONS)


def adapt_fastmcp_banner(module: Any) -> None:
    """Every instance would draw it, and ask PyPI for the latest version."""
    module.log_server_banner = lambda *args, **kwargs: None


def adapt_jsonschema(module: Any) -> None:
    """mcp 1 calls `validate` for every request, and most of its time goes to checking the schema itself."""
    validate = module.validate

    @lru_cache(maxsize=256)
    def validator_for(text: str) -> Any:
        schema = json.loads(text)
        kind = module.validators.validator_for(schema)
        kind.check_schema(schema)
        return kind(schema)

    def validate_quickly(instance: object, schema: object, *args: object, **kwargs: object) -> None:
        with suppress(TypeError, ValueError):
            if not args and not kwargs and validator_for(json.dumps(schema)).is_valid(instance):
                return
        validate(instance, schema, *args, **kwargs)

    module.validate = validate_quickly


def warm_up() -> None:
    """Builds, for the snapshot, the validators that the SDK would build in each instance."""
    methods: Any = sys.modules.get("mcp_types.methods")
    for (_, revision), result in getattr(methods, "SERVER_RESULTS", {}).items():
        if revision == HANDSHAKE_REVISION and hasattr(methods, "_adapter"):
            methods._adapter(result)
