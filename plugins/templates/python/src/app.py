from berth_sdk import Plugin

plugin = Plugin()


# The model reads the docstring as the description of the tool and its arguments.
@plugin.tool(read_only=True)
def greet(name: str) -> str:
    """Greets someone by name.

    Args:
        name: Who to greet.
    """
    return f"Hello, {name}!"
