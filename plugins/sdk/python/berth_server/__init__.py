"""Runs an unmodified MCP server inside a component of the world berth:runtime/server.

The builder imports `rehearsal` to see how the server starts, and then `component` to take the snapshot.
"""

import berth_runtime

# Before asyncio, or any library, is imported.
berth_runtime.install()
