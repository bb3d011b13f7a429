"""ggml's number formats: each stores a block of values in a fixed number of bytes."""

from typing import NamedTuple


class Format(NamedTuple):
    name: str
    block_values: int
    block_bytes: int

    def bytes_for(self, values: int) -> int:
        return -(-values // self.block_values) * self.block_bytes


BY_NUMBER = {
    0: Format("f32", 1, 4),
    1: Format("f16", 1, 2),
    2: Format("q4_0", 32, 18),
    3: Format("q4_1", 32, 20),
    6: Format("q5_0", 32, 22),
    7: Format("q5_1", 32, 24),
    8: Format("q8_0", 32, 34),
    10: Format("q2_k", 256, 84),
    11: Format("q3_k", 256, 110),
    12: Format("q4_k", 256, 144),
    13: Format("q5_k", 256, 176),
    14: Format("q6_k", 256, 210),
    16: Format("iq2_xxs", 256, 66),
    17: Format("iq2_xs", 256, 74),
    18: Format("iq3_xxs", 256, 98),
    19: Format("iq1_s", 256, 50),
    20: Format("iq4_nl", 32, 18),
    21: Format("iq3_s", 256, 110),
    22: Format("iq2_s", 256, 82),
    23: Format("iq4_xs", 256, 136),
    29: Format("iq1_m", 256, 56),
    30: Format("bf16", 1, 2),
    39: Format("mxfp4", 32, 17),
}
"""By the number in a GGUF header. Forks disagree on the higher numbers, so those tensors are sized by their offsets."""

BY_NAME = {entry.name: entry for entry in (*BY_NUMBER.values(), Format("f8_e4m3", 1, 1))}
