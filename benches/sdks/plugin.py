"""The echo and fetch tools as a berth plugin."""

from berth_sdk import Plugin, http

plugin = Plugin()


@plugin.tool(read_only=True)
def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


@plugin.tool(read_only=True)
def fetch(url: str) -> str:
    """Returns the body at a URL."""
    return http.get(url).raise_for_status().text
