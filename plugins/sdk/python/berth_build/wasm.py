"""Finds the snapshot of memory in a component's bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from .process import BuildError

HEADER_BYTES = 8
# The ids of a component's sections, and of a module's.
MODULE, COMPONENT = 1, 4
DATA = 11
# How a segment begins if it is for memory 0, at a constant address.
ACTIVE_AT_CONSTANT = b"\x00\x41"
END = b"\x0b"


class Segment(NamedTuple):
    # In memory, and in the component.
    address: int
    position: int
    size: int


def data_segments(component: bytearray) -> Iterator[Segment]:
    """Those of the largest data section."""
    modules = _modules(component, range(len(component)))
    sections = [section for module in modules for section in _sections(component, module, DATA)]
    count, at = _number(component, max(sections, key=len).start)
    for _ in range(count):
        if not component.startswith(ACTIVE_AT_CONSTANT, at):
            raise BuildError("The snapshot has a segment of memory with no fixed address.")
        address, at = _number(component, at + len(ACTIVE_AT_CONSTANT))
        size, at = _number(component, at + len(END))
        yield Segment(address, at, size)
        at += size


def _modules(binary: bytearray, component: range) -> Iterator[range]:
    yield from _sections(binary, component, MODULE)
    for nested in _sections(binary, component, COMPONENT):
        yield from _modules(binary, nested)


def _sections(binary: bytearray, whole: range, wanted: int) -> Iterator[range]:
    at = whole.start + HEADER_BYTES
    while at < whole.stop:
        size, start = _number(binary, at + 1)
        if binary[at] == wanted:
            yield range(start, start + size)
        at = start + size


def _number(binary: bytearray, at: int) -> tuple[int, int]:
    """Reads a LEB128 number that is not negative, and returns it with the position after it."""
    value = shift = 0
    while binary[at] & 0x80:
        value |= (binary[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | binary[at] << shift, at + 1
