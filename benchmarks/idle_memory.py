"""How much memory `idle_unload` gives back, and how long the next answer takes.

uv run python benchmarks/idle_memory.py [KEY=VALUE ...]
"""

import re
import sys
import time

from demo_stack import demo_recipe

from qwenstack.runtime.answers import confirm_answers
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.inside import output_of
from qwenstack.runtime.stacks import Stack
from qwenstack.stack.status import status
from qwenstack.stack.up import up

ROUNDS = 3


def resident_mib(daemon: Daemon, stack: Stack) -> float:
    """Of all the container's processes, with the weights that they map."""
    text = output_of(daemon, stack, ["sh", "-c", "cat /proc/[0-9]*/status 2>/dev/null; true"]) or ""
    return sum(map(int, re.findall(r"VmRSS:\s+(\d+) kB", text))) / 1024


def answer_seconds(endpoint: Endpoint) -> float:
    start = time.monotonic()
    confirm_answers(endpoint, 120)
    return time.monotonic() - start


def main() -> None:
    with demo_recipe("idle_unload=3s", "threads=1", *sys.argv[1:]) as (recipe, _):
        daemon, stack = connect(), up(recipe)
        with open_endpoint(daemon, stack) as endpoint:
            for _round in range(ROUNDS):
                warm, awake = answer_seconds(endpoint), resident_mib(daemon, stack)
                while status(stack.name)[0].state == "ready":
                    time.sleep(0.5)
                time.sleep(1)  # it says that it sleeps before it has freed everything
                asleep, cold = resident_mib(daemon, stack), answer_seconds(endpoint)
                print(f"awake {awake:.0f} MiB, asleep {asleep:.0f} MiB; an answer {warm:.1f} s, on waking {cold:.1f} s")


if __name__ == "__main__":
    main()
