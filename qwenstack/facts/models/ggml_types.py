"""ggml's number formats: each stores a block of values in a fixed number of bytes."""

from typing import NamedTuple


class GgmlType(NamedTuple):
    name: str
    block_values: int
    block_bytes: int

    def bytes_for(self, values: int) -> int:
        return -(-values // self.block_values) * self.block_bytes


BY_NUMBER = {
    0: GgmlType("f32", 1, 4),
    1: GgmlType("f16", 1, 2),
    2: GgmlType("q4_0", 32, 18),
    3: GgmlType("q4_1", 32, 20),
    6: GgmlType("q5_0", 32, 22),
    7: GgmlType("q5_1", 32, 24),
    8: GgmlType("q8_0", 32, 34),
    10: GgmlType("q2_k", 256, 84),
    11: GgmlType("q3_k", 256, 110),
    12: GgmlType("q4_k", 256, 144),
    13: GgmlType("q5_k", 256, 176),
    14: GgmlType("q6_k", 256, 210),
    16: GgmlType("iq2_xxs", 256, 66),
    17: GgmlType("iq2_xs", 256, 74),
    18: GgmlType("iq3_xxs", 256, 98),
    19: GgmlType("iq1_s", 256, 50),
    20: GgmlType("iq4_nl", 32, 18),
    21: GgmlType("iq3_s", 256, 110),
    22: GgmlType("iq2_s", 256, 82),
    23: GgmlType("iq4_xs", 256, 136),
    29: GgmlType("iq1_m", 256, 56),
    30: GgmlType("bf16", 1, 2),
    39: GgmlType("mxfp4", 32, 17),
}
"""By the number in a GGUF header. Forks disagree on the higher numbers, so those tensors are sized by their offsets."""

BY_NAME = {entry.name: entry for entry in (*BY_NUMBER.values(), GgmlType("f8_e4m3", 1, 1))}
