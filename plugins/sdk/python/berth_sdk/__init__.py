"""Write berth plugins in Python. The module `app` must define `plugin`:

    plugin = Plugin()

    @plugin.tool(read_only=True)
    def greet(name: str) -> str:
        '''Greets someone by name.'''
        return f"Hello, {name}!"

Top-level code runs once, at build time, with no settings, environment or network. What it imports is
ready in every instance; a module that is imported inside a function is loaded by each anew.
"""

from . import http, kv
from ._content import Audio, Content, Image, Message, ResourceContents, ResourceLink, Text
from ._context import Caller, Context
from ._errors import InvalidParams, MissingCapabilities, ResourceNotFound, RpcError, ToolError
from ._host import catalog_changed, config, resource_updated, secret
from ._input import Elicited, Root, Sampled
from ._plugin import Plugin
from ._prompts import Completion, PromptResult
from ._resources import Resource, ResourceResult
from ._schema import Field
from ._tools import ToolResult

__all__ = [
    "Audio",
    "Caller",
    "Completion",
    "Content",
    "Context",
    "Elicited",
    "Field",
    "Image",
    "InvalidParams",
    "Message",
    "MissingCapabilities",
    "Plugin",
    "PromptResult",
    "Resource",
    "ResourceContents",
    "ResourceLink",
    "ResourceNotFound",
    "ResourceResult",
    "Root",
    "RpcError",
    "Sampled",
    "Text",
    "ToolError",
    "ToolResult",
    "catalog_changed",
    "config",
    "http",
    "kv",
    "resource_updated",
    "secret",
]
