"""Builds a component from a Python MCP server, or from a plugin written with berth's SDK."""
