"""The plugin's settings, and its announcements."""

import sys

from berth_runtime import instance

from ._bindings import host
from ._json import well_formed


def require_call(what: str) -> None:
    """The host's functions would trap, with no word of why."""
    if not instance.started and sys.platform == "wasi":
        raise RuntimeError(f"{what} works only inside a handler: top-level code runs during the build")


def config(name: str) -> str | None:
    """A value of the plugin's `config` setting."""
    require_call("config")
    return host.config(well_formed(name))


def secret(name: str) -> str | None:
    """A secret that the plugin's settings grant it."""
    require_call("secret")
    return host.secret(well_formed(name))


def resource_updated(uri: str) -> None:
    """Announces a changed resource to its subscribers."""
    require_call("resource_updated")
    host.resource_updated(well_formed(uri))


def catalog_changed() -> None:
    """Has the host read the plugin's lists again before it answers this call."""
    require_call("catalog_changed")
    host.catalog_changed()
