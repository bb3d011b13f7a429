"""`qwenstack diagnose` on logs of 5 to 500 MB. Target: linear time and flat memory.

    python benchmarks/diagnose.py [--largest MB]

Each log is piped in and ends with one failure, which must be found. Time is the command's CPU time.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable

MB = 1_000_000
FAILURE = b"\nCUDA error: out of memory\n"
MOST_SLOWDOWN = 1.5
MOST_GROWTH = 1.2


def serving(dice: random.Random) -> bytes:
    return (
        f'engine-1  | \x1b[32mINFO\x1b[0m: 172.18.0.1:{dice.randrange(65536)} - "POST /v1/chat/completions" 200 OK\n'
        f"engine-1  | INFO [logger.py:49] Added request chatcmpl-{dice.getrandbits(128):032x}.\n"
        f"engine-1  | INFO [loggers.py:271] Avg generation throughput: {dice.uniform(1, 99):.1f} tokens/s, "
        f"Running: {dice.randrange(20)} reqs, GPU KV cache usage: {dice.uniform(0, 99):.1f}%\n"
    ).encode()


def crash_loop(dice: random.Random) -> bytes:
    frames = "".join(f'  File "/vllm/v1/engine/core.py", line {dice.randrange(999)}, in run\n' for _ in range(20))
    return f"Traceback (most recent call last):\n{frames}OSError: [Errno 98] Address already in use\n".encode()


SHAPES: dict[str, Callable[[random.Random], bytes]] = {
    "a busy server": serving,
    "a crash loop": crash_loop,
    "one line": lambda dice: serving(dice).replace(b"\n", b" "),
}


def megabyte_of(shape: Callable[[random.Random], bytes]) -> bytes:
    dice, text = random.Random(0), bytearray()
    while len(text) < MB:
        text += shape(dice)
    return bytes(text[:MB])


def measure(megabyte: bytes, size: int) -> tuple[float, float]:
    """CPU seconds and peak MB."""
    argv = [sys.executable, "-m", "qwenstack", "diagnose", "-", "--json"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for _ in range(size):
            process.stdin.write(megabyte)
        process.stdin.write(FAILURE)
        process.stdin.close()
        codes = [finding["code"] for finding in json.load(process.stdout)["findings"]]
        usage = os.wait4(process.pid, 0)[2]
    if "cuda-oom" not in codes:
        sys.exit(f"The failure at the end was missed: {codes}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--largest", type=int, default=500, metavar="MB")
    largest = parser.parse_args().largest
    sizes = [max(1, largest // 100), max(1, largest // 10), largest]
    met = True
    for name, shape in SHAPES.items():
        megabyte = megabyte_of(shape)
        seconds, peaks = zip(*(measure(megabyte, size) for size in sizes), strict=True)
        for size, spent, peak in zip(sizes, seconds, peaks, strict=True):
            print(f"{name:14} {size:4} MB  {spent:6.2f} s  {size / spent:5.1f} MB/s  peak {peak:3.0f} MB")
        slowdown, growth = (seconds[2] / sizes[2]) / (seconds[1] / sizes[1]), peaks[2] / peaks[0]
        print(
            f"{name:14} time per MB x{slowdown:.2f} (target {MOST_SLOWDOWN} or less), "
            f"memory x{growth:.2f} (target {MOST_GROWTH} or less)\n",
            flush=True,
        )
        met &= slowdown <= MOST_SLOWDOWN and growth <= MOST_GROWTH
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
