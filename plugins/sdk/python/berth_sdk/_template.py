"""RFC 6570 URI templates, read backwards: from a URI to its variables."""

import re
from urllib.parse import parse_qsl, quote, unquote

from ._json import Object

# For each operator: what comes first, what separates values, and what one value may hold.
_OPERATORS = {
    "": ("", ",", "[^/?#]"),
    "+": ("", ",", "."),
    "#": ("#", ",", "."),
    ".": (".", ".", "[^./?#]"),
    "/": ("/", "/", "[^/?#]"),
    ";": (";", ";", "[^/?#]"),
}


class _Expression:
    def __init__(self, text: str) -> None:
        self.operator = text[0] if text[:1] in tuple("+#./;?&") else ""
        variables = text.removeprefix(self.operator).split(",")
        self.names = [variable.removesuffix("*").partition(":")[0] for variable in variables]
        self.exploded = {variable[:-1] for variable in variables if variable.endswith("*")}
        if not all(self.names):
            raise ValueError(f"{{{text}}} in a URI template names no variable")

    def pattern(self) -> str:
        first, _, character = _OPERATORS[self.operator]
        if not first:
            return f"({character}+?)"
        if self.operator in ("/", "."):
            repeats = "*" if self.exploded else f"{{0,{len(self.names)}}}"
            return f"((?:{re.escape(first)}{character}*?){repeats})"
        return f"((?:{re.escape(first)}{character}*?)?)"

    def values(self, text: str) -> Object:
        if not text:
            return {}
        first, separator, _ = _OPERATORS[self.operator]
        text = text.removeprefix(first)
        if self.operator == ";":
            pairs = (parameter.partition("=") for parameter in text.split(";"))
            return _named([self], [(unquote(name), unquote(value)) for name, _, value in pairs])
        parts = text.split(separator)
        found: Object = {}
        for index, name in enumerate(self.names):
            later = len(self.names) - index - 1
            count = max(1, len(parts) - later) if name in self.exploded or not later else 1
            taken, parts = [unquote(part) for part in parts[:count]], parts[count:]
            if taken:
                found[name] = taken if name in self.exploded else separator.join(taken)
        return found


def _named(expressions: list[_Expression], pairs: list[tuple[str, str]]) -> Object:
    """Pairs with unknown names go to the first exploded variable that has none of its own."""
    names = [name for expression in expressions for name in expression.names]
    exploded = [name for expression in expressions for name in expression.names if name in expression.exploded]
    found: Object = {}
    others = {}
    for name, value in pairs:
        if name in exploded:
            found.setdefault(name, []).append(value)
        elif name in names:
            found[name] = value
        else:
            others[name] = value
    taker = next((name for name in exploded if name not in found), None)
    return found | {taker: others} if taker and others else found


class Template:
    """The host does not say which template matched, and gives no variables for a URI that is also listed."""

    def __init__(self, template: str) -> None:
        parts = re.split(r"\{([^}]*)\}", template)
        literals, expressions = parts[::2], [_Expression(text) for text in parts[1::2]]
        self.names = {name for expression in expressions for name in expression.names}
        self._queries = [expression for expression in expressions if expression.operator in ("?", "&")]
        self._others = [expression for expression in expressions if expression not in self._queries]
        pattern = re.escape(_spelling(literals[0]))
        for expression, literal in zip(expressions, literals[1:], strict=True):
            if expression in self._others:
                pattern += expression.pattern()
            elif expression is self._queries[0]:
                pattern += f"(?:{re.escape(expression.operator)}[^#]*)?"
            pattern += re.escape(_spelling(literal))
        self._pattern = re.compile(pattern, re.DOTALL)

    def variables(self, uri: str) -> Object | None:
        """None if the URI does not fit."""
        if not (match := self._pattern.fullmatch(_spelling(uri))):
            return None
        found = _named(self._queries, parse_qsl(uri.partition("#")[0].partition("?")[2], keep_blank_values=True))
        for expression, text in zip(self._others, match.groups(), strict=True):
            found |= expression.values(text)
        return found


def _spelling(text: str) -> str:
    """The same for `über`, `%C3%BCber` and `%c3%bcber`."""
    encoded = quote(text, safe="%:/?#[]@!$&'()*+,;=", errors="replace")
    return re.sub("%[0-9a-fA-F]{2}", lambda escape: escape[0].upper(), encoded)
