"""HTTP libraries over the host's client. Only their lowest layer is replaced.

Redirects, cookies, retries and decompression stay theirs. Their proxy and TLS settings have no effect.
"""

from typing import Any

# What each replacement hid, so that a unit test can put it back.
replaced: list[tuple[Any, str, Any]] = []


def replace(owner: Any, **attributes: object) -> None:
    for name, value in attributes.items():
        replaced.append((owner, name, getattr(owner, name)))
        setattr(owner, name, value)


def restore(keep: int) -> None:
    """Undoes all but the first `keep` replacements."""
    while len(replaced) > keep:
        setattr(*replaced.pop())
