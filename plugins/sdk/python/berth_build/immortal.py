"""Makes a snapshot's objects immortal (PEP 683), so that an instance which only uses one does not write its page.

Python has no function for this, so the counts are changed in the finished component.
"""

import struct
from bisect import bisect_right
from pathlib import Path

from .layout import Layout
from .wasm import data_segments

# An object begins with its reference count, in four bytes with the lowest first.
HIGHEST_BYTE = 3
# CPython leaves a 32-bit count of 2**30 or more alone, and starts an immortal object's at 5 * 2**28.
IMMORTAL = 0x50


def make_immortal(component: Path, layout: Layout) -> None:
    # berth_runtime.heap has written this.
    addresses = layout.berth / "addresses.bin"
    binary = bytearray(component.read_bytes())
    segments = sorted(data_segments(binary))
    starts = [segment.address for segment in segments]
    for (start,) in struct.iter_unpack("<I", addresses.read_bytes()):
        address = start + HIGHEST_BYTE
        segment = segments[bisect_right(starts, address) - 1]
        offset = address - segment.address
        # Runs of zeros are in no segment. A byte that is not zero is of an object that is immortal already.
        if 0 <= offset < segment.size and binary[segment.position + offset] == 0:
            binary[segment.position + offset] = IMMORTAL
    component.write_bytes(binary)
    addresses.unlink()
