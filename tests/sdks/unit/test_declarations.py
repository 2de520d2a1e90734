"""What the Python SDK derives from hints and docstrings, and what it refuses."""

import unittest
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from berth_sdk import Field, Plugin, Text, ToolResult, _docstring, _schema
from berth_sdk._template import Template
from berth_sdk.testing import Host


class Lock:
    pass


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


class Query(TypedDict):
    text: Annotated[str, "Words.", Field(minLength=1)]
    limit: "NotRequired[int]"


@dataclass
class Cat:
    kind: Literal["cat"]


@dataclass
class Dog:
    kind: Literal["dog"]


@dataclass
class Tree:
    children: "list[Tree]" = field(default_factory=list)


def run(handler: Callable[..., Any], **arguments: object) -> tuple[Any, Any]:
    """A tool's definition, and the result of calling it."""
    plugin = Plugin()
    plugin.tool(name="t")(handler)
    with Host(plugin) as host:
        return host.describe()["tools"][0], host.request("tools/call", "t", arguments)


class Schemas(unittest.TestCase):
    def test_hints_become_schemas(self) -> None:
        string, integer = {"type": "string"}, {"type": "integer"}
        text = {**string, "description": "Words.", "minLength": 1}
        for hint, expected in [
            (Size, {**string, "enum": ["s", "l"]}),
            (int | None, {"anyOf": [integer, {"type": "null"}]}),
            (set[str], {"type": "array", "items": string, "uniqueItems": True}),
            (tuple[str, int], {"type": "array", "prefixItems": [string, integer], "minItems": 2, "maxItems": 2}),
            (dict[str, int], {"type": "object", "additionalProperties": integer}),
            (Query, {"type": "object", "properties": {"text": text, "limit": integer}, "required": ["text"]}),
        ]:
            with self.subTest(hint):
                self.assertEqual(_schema.of_type(hint).schema, expected)

    def test_json_loads_as_the_hinted_type(self) -> None:
        for hint, given, expected in [
            (int, 2.0, 2),
            (float, 2, 2.0),
            (bytes, "/wAB", b"\xff\x00\x01"),
            (date | None, "2026-01-02", date(2026, 1, 2)),
            (tuple[Size, ...], ["l"], (Size.LARGE,)),
            (dict[str, Cat | Dog], {"a": {"kind": "dog", "other": 1}}, {"a": Dog("dog")}),
            (Tree, {"children": [{"children": [{}]}]}, Tree([Tree([Tree()])])),
        ]:
            with self.subTest(hint):
                self.assertEqual(repr(_schema.of_type(hint).load(given)), repr(expected))

    def test_only_a_type_that_contains_itself_is_referred_to(self) -> None:
        tree = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}}
        self.assertEqual(_schema.of_type(Tree).schema, {**tree, "$defs": {"Tree": tree}})

    def test_both_docstring_styles_are_read(self) -> None:
        google = "Adds.\n\nMore.\n\nArgs:\n    a (int): One,\n        note: two.\n    b: B.\n\nReturns:\n    sum: It."
        sphinx = "Adds.\n\nMore.\n\n:param int a: One,\n    note: two.\n:param b: B.\n:returns: It."
        for docstring in (google, sphinx):
            self.assertEqual(_docstring.parse(docstring), ("Adds.\n\nMore.", {"a": "One, note: two.", "b": "B."}))


class Templates(unittest.TestCase):
    def test_variables_are_read_from_a_uri(self) -> None:
        for template, uri, expected in [
            ("a://{x}.md", "a://b.md%20c.md", {"x": "b.md c"}),
            ("a://{x}", "a://b/c", None),
            ("a://{+x}/raw{?q}", "a://b/c/raw?q=1+2", {"x": "b/c", "q": "1 2"}),
            ("a://find{?q}", "a://find", {}),
            ("a://find{?q}", "a://find&q=1", None),
            ("a://find?all=1{&q}", "a://find?all=1&q=2&other=3", {"q": "2"}),
            ("a://{x}/files{/path*}", "a://b/files/c/d%2Fe", {"x": "b", "path": ["c", "d/e"]}),
            ("a://{x}/files{/path*}", "a://b/files", {"x": "b"}),
            ("a://files{/x,y}", "a://files/1/2/3", None),
            ("a://{name}{.type}", "a://b.tar.gz", {"name": "b.tar", "type": "gz"}),
            ("a://x{?n,by*}{&more*}", "a://x?n=1&k=v", {"n": "1", "by": {"k": "v"}}),
            ("a://x{/y}/{z}", "a://x/1/2", {"y": "1", "z": "2"}),
            ("a://m{;x,y}{?t*}{#p}", "a://m;y=2?t=a&t=b#c/d", {"y": "2", "t": ["a", "b"], "p": "c/d"}),
            ("a://über/{x:3,y}", "a://%c3%bcber/1,ü", {"x": "1", "y": "ü"}),
        ]:
            with self.subTest(uri):
                self.assertEqual(Template(template).variables(uri), expected)


class Tools(unittest.TestCase):
    def test_data_that_is_not_an_object_goes_under_result(self) -> None:
        def sizes(size: Size = Size.SMALL) -> list[Size] | ToolResult:
            return [size]

        tool, result = run(sizes)
        self.assertEqual(tool["inputSchema"]["properties"]["size"]["default"], "s")
        self.assertEqual(tool["outputSchema"]["properties"]["result"]["type"], "array")
        self.assertEqual(result["structuredContent"], {"result": ["s"]})

    def test_content_has_no_output_schema(self) -> None:
        def mixed() -> list[str | Text]:
            return ["a", Text("b")]

        tool, result = run(mixed)
        self.assertNotIn("outputSchema", tool)
        self.assertEqual([block["text"] for block in result["content"]], ["a", "b"])

    def test_a_value_that_does_not_load_is_the_tools_error(self) -> None:
        def weekday(day: date) -> int:
            return day.weekday()

        _, result = run(weekday, day="soon")
        self.assertTrue(result["isError"])
        self.assertIn("invalid arguments", result["content"][0]["text"])

    def test_declarations_that_cannot_work_say_why(self) -> None:
        def unmapped(lock: Lock) -> None: ...
        def variadic(*names: str) -> None: ...
        def streams() -> Iterator[str]:
            yield "a part"

        handlers: list[Callable[..., Any]] = [unmapped, variadic, streams]
        for handler, reason in zip(handlers, ["lock: .* no JSON Schema", "named", "yield"], strict=True):
            with self.subTest(reason), self.assertRaisesRegex(TypeError, reason):
                Plugin().tool()(handler)

    def test_a_name_is_declared_once(self) -> None:
        plugin = Plugin()
        plugin.tool(name="t")(lambda: None)
        with self.assertRaisesRegex(ValueError, "declared twice"):
            plugin.tool(name="t")(lambda: None)
