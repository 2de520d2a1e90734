"""Readies the heap for the snapshot. Instances share its pages until they write them."""

import gc
from collections.abc import Iterable
from pathlib import Path
from types import CodeType
from weakref import getweakrefcount

# berth_build reads this file, and removes it.
_ADDRESSES = Path(__file__).parent.parent / "addresses.bin"

_PAGE = 4096
_ALIGNMENT = 8
# About what listing an object takes, in lists that are then freed.
_SCRATCH_PER_OBJECT = 12

_plugs: list[object] = []
_listed: list[object] = []


def freeze() -> None:
    """Call this last. It keeps reference counts, the collector and the allocator off the pages that are in use."""
    gc.collect()
    _list_objects()
    # The collector would rest for as many new objects as it has just seen in that list, while garbage piles up.
    gc.collect()
    end = max(map(id, _listed))
    _wipe_gaps(end + len(_listed) * _SCRATCH_PER_OBJECT)
    _plug_gaps(end)
    gc.freeze()


def _list_objects() -> None:
    """Tells the builder which objects to make immortal. The list keeps them at their addresses until the snapshot."""
    # A bit for each address, by page. A set of them all would add a quarter to the snapshot.
    seen: dict[int, int] = {}

    def is_wanted(each: object) -> bool:
        if each is _listed or each is seen:
            return False
        # An object's id is its address.
        page, offset = divmod(id(each), _PAGE)
        before = seen.get(page, 0)
        seen[page] = before | 1 << offset // _ALIGNMENT
        return seen[page] != before and not _has_watched_end(each)

    _listed.extend(filter(is_wanted, gc.get_objects()))
    for whole in _listed:
        _listed.extend(filter(is_wanted, _parts(whole)))
    seen.clear()
    with _ADDRESSES.open("wb") as file:
        file.writelines(id(each).to_bytes(4, "little") for each in _listed)


def _has_watched_end(each: object) -> bool:
    """Whether a program could notice that it is never freed. Every class is weakly referred to by its bases."""
    if issubclass(type(each), type):
        return False
    return getweakrefcount(each) > 0 or any("__del__" in vars(base) for base in type(each).__mro__)


def _parts(whole: object) -> Iterable[object]:
    """The collector knows nothing of code, or of keys that are strings."""
    if type(whole) is CodeType:
        return (whole.co_consts, whole.co_names, whole.co_name, whole.co_qualname, whole.co_filename)
    if type(whole) is dict:
        return (*whole, *whole.values())
    return gc.get_referents(whole)


def _wipe_gaps(end: int) -> None:
    """What has been freed is part of the snapshot too, unless it is zeros."""
    wipes = []
    while id(wipe := bytes(_PAGE)) < end:
        wipes.append(wipe)


def _plug_gaps(end: int) -> None:
    """An object that an instance put into a gap between old ones would cost it a whole page."""
    # Larger gaps span whole pages, so using them costs no more than using new memory.
    for size in range(_PAGE, 0, -_ALIGNMENT):
        while id(plug := bytes(size)) < end:
            _plugs.append(plug)
    while id(smallest := object()) < end:
        _plugs.append(smallest)
