"""Downloads and unpacks source archives."""

import hashlib
import io
import tarfile
import urllib.request
from pathlib import Path

from .process import BuildError


class DownloadError(BuildError):
    """Trying again may help."""


def unpack(url: str, sha256: str | None, folder: Path) -> Path:
    """Returns the archive's one top-level folder."""
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            data = response.read()
    except OSError as error:
        raise DownloadError(f"Could not download {url}: {error}") from None
    if sha256 and hashlib.sha256(data).hexdigest() != sha256:
        raise DownloadError(f"{url} does not have the expected SHA-256 digest")
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            members = [member for member in archive if member.isfile() and _stays_inside(member.name)]
            # Python before 3.11.4 has no filters.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder, members)
    except tarfile.TarError:
        raise BuildError(f"{url} is not a tar archive") from None
    return folder / Path(members[0].name).parts[0]


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts
