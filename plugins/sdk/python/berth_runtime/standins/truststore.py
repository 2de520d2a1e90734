"""The host has the trusted certificates."""

from ..system import nothing
from .ssl import SSLContext

__all__ = ["SSLContext", "extract_from_ssl", "inject_into_ssl"]

inject_into_ssl = extract_from_ssl = nothing
