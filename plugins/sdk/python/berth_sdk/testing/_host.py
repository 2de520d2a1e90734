"""A host in memory."""

import os
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeVar
from unittest.mock import patch
from urllib.parse import urlsplit

import berth_runtime
from berth_runtime import bindings, clients, imports, instance

from .. import _bindings, _step
from .._bindings import types as wit
from .._errors import RpcError
from .._fits import fits
from .._json import Object, dumps, loads, present
from .._plugin import Plugin
from ._network import Network, Reply, Responder
from ._store import Store

T = TypeVar("T")

# Pauses take no time here, so a handler that always pauses would never end.
_MAX_STEPS = 1000


class Progress(NamedTuple):
    done: float
    total: float | None
    message: str | None


class Log(NamedTuple):
    level: str
    data: Any
    logger: str | None


class Question(NamedTuple):
    key: str
    method: str
    params: Object


@dataclass
class Result:
    """A tool's result. `data` is its structured content."""

    content: list[Object]
    data: Any
    is_error: bool
    meta: Object | None

    @property
    def text(self) -> str:
        return "".join(block.get("text", "") for block in self.content)


class Host:
    """Inside its `with` block, `config`, `secret`, `kv`, `os.environ` and HTTP are this host's.

    That holds for the test's own code too: set and check state with `berth_sdk.kv`.

    Attributes:
        requests: The HTTP requests so far, whether by `berth_sdk.http`, httpx, requests, urllib or aiohttp.
        questions: What the client was asked.
        progress: What `ctx.progress` reported.
        logs: What `ctx.log` wrote.
        pauses: The seconds of each pause. They are skipped, but count for the lifetimes in `kv`.
        updated: The URIs given to `resource_updated`.
        catalog_changes: How often `catalog_changed` was called.
    """

    def __init__(
        self,
        plugin: Plugin,
        *,
        config: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        caller: Object | None = None,
        capabilities: Object | None = None,
        meta: Object | None = None,
        task_id: str | None = None,
    ) -> None:
        everything: Object = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
        self.config = dict(config or {})
        self.secrets = dict(secrets or {})
        self.caller = caller or {"kind": "anonymous"}
        self.capabilities = everything if capabilities is None else capabilities
        self.meta = meta or {}
        self.task_id = task_id
        self._registry = plugin.registry
        self._network = Network()
        self._store = Store()
        self._answers: dict[str, list[Object]] = {}
        self._patches: ExitStack | None = None
        self.requests = self._network.requests
        self.questions: list[Question] = []
        self.progress: list[Progress] = []
        self.logs: list[Log] = []
        self.pauses: list[float] = []
        self.updated: list[str] = []
        self.catalog_changes = 0

    def respond(self, method: str, url: str, *replies: Responder, **reply: Any) -> None:
        """Answers a URL, with any query unless it has one: `host.respond("GET", url, json={...})`.

        Keywords are those of `Reply`. Or give `Reply`s, functions from a `Request` to one, or a
        `TimeoutError` or `ConnectionError`: they are used in turn, and the last one from then on.
        """
        parts = urlsplit(url)
        address = parts._replace(path=parts.path or "/").geturl()
        self._network.routes[method.upper(), address] = [*replies] or [Reply(**reply)]

    def answer(self, key: str, answer: Object) -> None:
        """Adds the client's answer to any question. Those for one key are used in turn, the last one repeatedly."""
        self._answers.setdefault(key, []).append(answer)

    def accept(self, key: str, /, **form: object) -> None:
        self.answer(key, {"action": "accept", "content": form})

    def decline(self, key: str, action: Literal["decline", "cancel"] = "decline") -> None:
        self.answer(key, {"action": action})

    def sample(self, key: str, text: str) -> None:
        self.answer(key, {"role": "assistant", "model": "test", "content": {"type": "text", "text": text}})

    def roots(self, key: str, *uris: str) -> None:
        self.answer(key, {"roots": [{"uri": uri} for uri in uris]})

    def describe(self) -> Object:
        """The manifest, with its `tools`, `prompts`, `resources` and so on."""
        return dict(loads(dumps(self._outside_loop(self._registry.manifest))))

    def call(self, tool: str, /, **arguments: object) -> Result:
        """Calls a tool. Of its input schema, types, bounds, choices and required members are checked."""
        offered = {definition["name"]: definition for definition in self.describe().get("tools", ())}
        if tool not in offered:
            raise RpcError(-32602, f"unknown tool {tool}; the plugin offers {', '.join(offered) or 'none'}")
        schema = offered[tool]["inputSchema"]
        if wrong := _misfits(schema, loads(dumps(arguments))):
            return Result([{"type": "text", "text": f"invalid arguments: {', '.join(wrong)}"}], None, True, None)
        result = self.request("tools/call", tool, arguments)
        data = result.get("structuredContent")
        if data is not None and (wrong := _misfits(offered[tool].get("outputSchema", {}), data)):
            raise RpcError(-32603, f"the result does not fit the tool's output schema: {', '.join(wrong)}")
        return Result(result["content"], data, result.get("isError", False), result.get("_meta"))

    def read(self, uri: str) -> list[Object]:
        """A resource's contents."""
        return list(self.request("resources/read", uri, {})["contents"])

    def prompt(self, name: str, /, **arguments: str) -> list[Object]:
        """A prompt's messages."""
        return list(self.request("prompts/get", name, arguments)["messages"])

    def complete(self, target: str, argument: str, value: str = "", /, **filled: str) -> list[str]:
        params = {"argument": {"name": argument, "value": value}, "context": {"arguments": filled}}
        return list(self.request("completion/complete", target, params)["completion"]["values"])

    def request(self, method: str, name: str, arguments: Mapping[str, object]) -> Any:
        """Runs all the steps of any method of the plugin interface, such as `filter/request`."""
        request = wit.Request(method, name, dumps(arguments), None, None)
        for _ in range(_MAX_STEPS):
            outcome = self._step(request)
            if isinstance(outcome, wit.Outcome_Complete):
                return loads(outcome.value)
            request.state, request.responses = outcome.value.state, None
            if isinstance(outcome, wit.Outcome_NeedInput):
                asked = [Question(key, **question) for key, question in loads(outcome.value.requests).items()]
                request.responses = dumps({question.key: self._ask(question) for question in asked})
            else:
                self.pauses.append(outcome.value.resume_after_ms / 1000)
                self._store.skip(self.pauses[-1])
        raise AssertionError(f"{name} has not ended after {_MAX_STEPS} steps")

    def _step(self, request: wit.Request) -> wit.Outcome:
        try:
            return self._outside_loop(lambda: _step.run(self._registry, request))
        except bindings.Err as error:
            failure = error.value
            raise RpcError(failure.code, failure.message, failure.data and loads(failure.data)) from None
        finally:
            if self._network.faults:
                raise self._network.faults.pop()

    def _ask(self, question: Question) -> Object:
        self.questions.append(question)
        capability = question.method.partition("/")[0]
        if capability not in self.capabilities:
            raise RpcError(-32021, f"the client lacks {capability}", {"requiredCapabilities": {capability: {}}})
        if not (answers := self._answers.get(question.key)):
            raise AssertionError(f"the test has no answer to {question}")
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def _outside_loop(self, work: Callable[[], T]) -> T:
        """An async test has a loop running, inside which a handler's own loop could not."""
        if self._patches is None:
            raise RuntimeError("use the host in a `with` block")
        if "asyncio" not in sys.modules or sys.modules["asyncio"]._get_running_loop() is None:
            return work()
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()

    def __enter__(self) -> Self:
        self._patches = patches = ExitStack()
        functions = {
            "caller": lambda: dumps(self.caller),
            "client_capabilities": lambda: dumps(self.capabilities),
            "request_meta": lambda: dumps(self.meta),
            "task_id": lambda: self.task_id,
            "progress": lambda *report: self.progress.append(Progress(*report)),
            "log": lambda level, logger, data: self.logs.append(Log(level.name.lower(), loads(data), logger)),
            "resource_updated": self.updated.append,
            "catalog_changed": lambda: setattr(self, "catalog_changes", self.catalog_changes + 1),
            "config": self.config.get,
            "secret": self.secrets.get,
        }
        patches.enter_context(patch.dict(vars(_bindings.host), functions))
        patches.enter_context(patch.dict(vars(_bindings.kv), _functions(_bindings.kv, self._store)))
        patches.enter_context(patch.dict(vars(bindings.http), _functions(bindings.http, self._network)))
        patches.enter_context(patch.dict(os.environ, self.config | self.secrets))
        patches.enter_context(patch.object(instance, "started", True))
        patches.callback(clients.restore, len(clients.replaced))
        for library, adapter in berth_runtime.HTTP_ADAPTERS.items():
            patches.callback(imports.when_imported(library, imports.named(adapter)))
        return self

    def __exit__(self, *exception: object) -> None:
        if self._patches:
            self._patches.close()
        self._patches = None


def _functions(interface: object, fake: object) -> Object:
    return present(**{name: getattr(fake, name, None) for name in vars(interface)})


def _misfits(schema: Object, given: Object) -> list[str]:
    missing = [f"{name} is missing" for name in schema.get("required", ()) if name not in given]
    known = schema.get("properties", {})
    return missing + [
        f"{name} does not fit {dumps(known[name])}" for name in given if not fits(known.get(name, {}), given[name])
    ]
