"""pydantic's models, constraints and types in the Python SDK."""

import unittest
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, PositiveInt, SecretStr, computed_field, field_validator

import berth_sdk as berth
from berth_sdk.testing import Host, Result


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Line(BaseModel):
    """One line of an order."""

    product_id: str = Field(alias="productId", min_length=2)
    colour: Colour = Colour.RED
    price: Decimal

    @field_validator("product_id")
    @classmethod
    def is_in_stock(cls, value: str) -> str:
        if value == "gone":
            raise ValueError("sold out")
        return value


class Total(BaseModel):
    net: Decimal

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gross(self) -> Decimal:
        return self.net * 2


class Node(BaseModel):
    children: list["Node"] = []


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    count: int
    day: date


class Form(BaseModel):
    name: str = Field(title="Name", pattern="^[A-Z]")
    colour: Colour | None = None


@dataclass
class Page:
    link: HttpUrl
    size: int = Field(10, gt=0)


def run(handler: Callable[..., Any], **arguments: object) -> tuple[Any, Result]:
    plugin = berth.Plugin()
    plugin.tool(name="t")(handler)
    with Host(plugin) as host:
        return host.describe()["tools"][0], host.call("t", **arguments)


def total(lines: list[Line]) -> Total:
    return Total(net=sum((line.price for line in lines), Decimal()))


class Pydantic(unittest.TestCase):
    def test_models_are_inlined_arguments_and_results(self) -> None:
        tool, result = run(total, lines=[{"productId": "ab", "price": "0.1"}, {"productId": "cd", "price": 0.2}])
        line = tool["inputSchema"]["properties"]["lines"]["items"]
        self.assertEqual(line["properties"]["productId"], {"type": "string", "minLength": 2})
        self.assertEqual(line["properties"]["colour"]["enum"], ["red", "blue"])
        self.assertEqual(line["description"], "One line of an order.")
        self.assertEqual(tool["outputSchema"]["required"], ["net", "gross"])
        self.assertEqual(result.data, {"net": "0.3", "gross": "0.6"})

    def test_a_validators_refusal_says_where(self) -> None:
        _, result = run(total, lines=[{"productId": "gone", "price": 1}])
        self.assertTrue(result.is_error)
        self.assertEqual(result.text, "invalid arguments: lines: 0: productId: Value error, sold out")

    def test_a_field_gives_a_parameter_its_constraints_name_and_default(self) -> None:
        def search(
            limit: Annotated[int, Field(le=100, description="How many.")],
            sender: str = Field(alias="from"),
            page: PositiveInt = Field(1, le=9),  # noqa: B008
            tags: list[str] = Field(default_factory=list),  # noqa: B008
            step: Annotated[PositiveInt, "A stride.", berth.Field(multipleOf=2)] = 2,
        ) -> str:
            return f"{limit} {sender} {page} {tags} {step}"

        tool, result = run(search, limit=5.0, **{"from": "ada"})
        positive = {"type": "integer", "exclusiveMinimum": 0}
        properties = {
            "limit": {"type": "integer", "maximum": 100, "description": "How many."},
            "from": {"type": "string"},
            "page": {**positive, "maximum": 9, "default": 1},
            "tags": {"type": "array", "items": {"type": "string"}},
            "step": {**positive, "multipleOf": 2, "description": "A stride.", "default": 2},
        }
        self.assertEqual(
            tool["inputSchema"], {"type": "object", "properties": properties, "required": ["limit", "from"]}
        )
        self.assertEqual(result.text, "5 ada 1 [] 2")

    def test_its_types_work_in_a_dataclass(self) -> None:
        def same(page: Page, token: SecretStr, share: Decimal) -> Page:
            self.assertEqual((token.get_secret_value(), share), ("hush", Decimal("0.5")))
            return page

        _, result = run(same, page={"link": "https://example.com"}, token="hush", share="0.5")
        self.assertEqual(result.data, {"link": "https://example.com/", "size": 10})

    def test_a_model_may_contain_itself(self) -> None:
        def same(tree: Node) -> list[Node]:
            return tree.children

        tool, result = run(same, tree={"children": [{"children": [{}]}]})
        for schema in (tool["inputSchema"], tool["outputSchema"]):
            [(name, node)] = schema["$defs"].items()
            self.assertEqual(node["properties"]["children"]["items"], {"$ref": f"#/$defs/{name}"})
        self.assertEqual(result.data, {"result": [{"children": [{"children": []}]}]})

    def test_a_tagged_union_refers_to_nothing(self) -> None:
        def kind(pet: Annotated[Cat | Dog, Field(discriminator="kind")]) -> str:
            return type(pet).__name__

        tool, result = run(kind, pet={"kind": "dog"})
        self.assertNotIn("$defs", str(tool))
        self.assertEqual(result.text, "Dog")

    def test_a_strict_model_takes_what_its_schema_allows(self) -> None:
        def show(given: Strict) -> str:
            return f"{given.count} {given.day.year}"

        self.assertEqual(run(show, given={"count": 1.0, "day": "2026-01-02"})[1].text, "1 2026")

    def test_a_model_is_a_form(self) -> None:
        plugin = berth.Plugin()

        @plugin.tool()
        def ask(ctx: berth.Context) -> Form | None:
            return ctx.elicit("form", "Who?", Form).content

        with Host(plugin) as host:
            host.accept("form", name="Ada", colour="blue")
            host.accept("form", name="ada")
            self.assertEqual(host.call("ask").data, {"result": {"name": "Ada", "colour": "blue"}})
            colour = host.questions[0].params["requestedSchema"]["properties"]["colour"]
            self.assertEqual(colour, {"type": "string", "enum": ["red", "blue"], "title": "Colour"})
            with self.assertRaisesRegex(berth.RpcError, "invalid answer to form: name"):
                host.call("ask")
