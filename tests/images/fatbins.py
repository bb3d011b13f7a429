"""CUDA code as nvcc lays it out, without the code."""

import struct

PTX, MACHINE_CODE = 1, 2


def bundle(*pieces: tuple[int, int]) -> bytes:
    """Each piece is a kind and an architecture."""
    body = b"".join(
        struct.pack("<HHIQIIHHI", kind, 0x101, 64, 24, 21, 0, 7, 1, architecture).ljust(64, b"\0")
        + b"compressed"
        + bytes(14)
        for kind, architecture in pieces
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body
