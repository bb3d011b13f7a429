"""Reads which GPUs a CUDA program has code for, from the headers that nvcc puts before each piece of it.

Only the pieces are ever compressed, so this needs neither a toolkit nor a decompressor.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap

# The magic number, format 1, and the length of this header with the 8 bytes that follow: the size of all its pieces.
_BUNDLE = struct.pack("<IHH", 0xBA55ED50, 1, 16)
# Kind, length of the header, length of the code, and the architecture.
_PIECE = struct.Struct("<H2xIQ12xI")
_PTX, _MACHINE_CODE = 1, 2


@dataclass(frozen=True)
class GpuCode:
    """Compute capabilities, such as 86."""

    machine_code: frozenset[int] = frozenset()
    ptx: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.machine_code or self.ptx)

    def __or__(self, other: "GpuCode") -> "GpuCode":
        return GpuCode(self.machine_code | other.machine_code, self.ptx | other.ptx)

    def __str__(self) -> str:
        names = [f"sm_{number}" for number in sorted(self.machine_code)]
        return ", ".join(names + [f"PTX for sm_{number} and newer" for number in sorted(self.ptx)[:1]])

    def runs_on(self, capability: int) -> bool:
        """Machine code serves later cards of its own generation, and the driver compiles PTX for any later card."""
        same_generation = {number for number in self.machine_code if number // 10 == capability // 10}
        return any(number <= capability for number in same_generation | self.ptx)


def gpu_code_in(program: bytes | mmap) -> GpuCode:
    pieces: set[tuple[int, int]] = set()
    at = 0
    while (at := program.find(_BUNDLE, at)) >= 0:
        at += len(_BUNDLE) + 8
        pieces.update(_pieces(program, at, at + int.from_bytes(program[at - 8 : at], "little")))
    return GpuCode(
        machine_code=frozenset(number for kind, number in pieces if kind == _MACHINE_CODE),
        ptx=frozenset(number for kind, number in pieces if kind == _PTX),
    )


def _pieces(program: bytes | mmap, at: int, end: int) -> Iterator[tuple[int, int]]:
    """Each piece's kind and architecture. Lengths that do not add up mean that the magic number was other data."""
    while at + _PIECE.size <= end <= len(program):
        kind, header, code, architecture = _PIECE.unpack_from(program, at)
        at += header + code
        if header < _PIECE.size or at > end:
            return
        yield kind, architecture
