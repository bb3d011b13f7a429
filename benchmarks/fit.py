"""`fit` on a GGUF with Qwen3.6's vocabulary, beside `render`. Target: within 2 times `render`, and under 150 MB.

    python benchmarks/fit.py

It also times the refusal of headers that use up the reader's limits.
"""

import os
import statistics
import struct
import sys
import tempfile
from pathlib import Path

from measuring import Sample, measure

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from qwenstack.facts.models import gguf
from tests.sizing.gguf_maker import QWEN_35B, metadata_of, tensors_of, text, write_gguf

ROUNDS = 9
MERGES = 247_587
QWENSTACK = [sys.executable, "-m", "qwenstack"]


def write_models(folder: Path) -> None:
    merges = {"tokenizer.ggml.merges": [f"left{number} right" for number in range(MERGES)]}
    write_gguf(folder / "qwen.gguf", metadata_of(QWEN_35B) | merges, tensors_of(QWEN_35B))
    # Every string and tensor that is allowed, and then a text that runs past the header's limit.
    with (folder / "hostile.gguf").open("wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQ", 3, gguf.MAX_TENSORS, 1))
        file.write(text("tokens") + struct.pack("<IIQ", 9, 8, gguf.MAX_STRINGS) + text("x" * 24) * gguf.MAX_STRINGS)
        file.write((text("t") + struct.pack("<IQIQ", 1, 1, 0, 0)) * (gguf.MAX_TENSORS - 1) + struct.pack("<Q", 1 << 40))


def summary(name: str, samples: list[Sample]) -> tuple[float, float]:
    seconds, peak = statistics.median(s.seconds for s in samples), max(s.peak_mb for s in samples)
    print(f"{name:28} {seconds * 1000:5.0f} ms {peak:5.0f} MB")
    return seconds, peak


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child starts with its parent's peak memory.
        measure([sys.executable, __file__, folder])
        model = ["turboquant", "--set", f"model={folder}/qwen.gguf"]
        exits_with = ["sh", "-c", 'code=$1; shift; "$@"; case $? in $code) ;; *) exit 1;; esac', "sh"]
        commands = {
            "render": [*QWENSTACK, "render", *model],
            "fit": [*QWENSTACK, "fit", *model, "--gpu", "10", "--gpu", "16", "--ram", "47"],
            "fit, probing this host": [*exits_with, "[01]", *QWENSTACK, "fit", *model],
            "fit, with advice": [*exits_with, 1, *QWENSTACK, "fit", *model, "--gpu", "12", "--ram", "32"],
            "refusal at the limits": [
                *exits_with,
                2,
                *QWENSTACK,
                "fit",
                "turboquant",
                f"--set=model={folder}/hostile.gguf",
                "--gpu=16",
            ],
        }
        rounds = [{name: measure(argv) for name, argv in commands.items()} for _ in range(ROUNDS + 1)][1:]
    results = {name: summary(name, [taken[name] for taken in rounds]) for name in commands}
    for name in ("fit", "fit, with advice", "fit, probing this host"):
        seconds, peak = results[name]
        print(f"{name}: {seconds / results['render'][0]:.2f} times render (target 2), {peak:.0f} MB (target 150)")


if __name__ == "__main__":
    write_models(Path(sys.argv[1])) if sys.argv[1:] else main()
