"""The echo tool as a berth plugin."""

from berth_sdk import Plugin

plugin = Plugin()


@plugin.tool(read_only=True)
def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text
