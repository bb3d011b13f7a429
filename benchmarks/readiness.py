"""How long after the server is ready `up` returns, beside `docker compose up --wait` on the same file.
Target: within 4 seconds. Also how soon `up` notices readiness, and an engine's death. Target: within 1 second.

    python benchmarks/readiness.py [--runs N] [KEY=VALUE ...]

Where the official image cannot be pulled, pass what `python -m tests.rig` prints.
"""

import argparse
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import measure

from qwenstack.runtime.answers import is_ready
from qwenstack.runtime.endpoint import Endpoint

QWENSTACK = str(Path(sys.executable).with_name("qwenstack"))
NAME = f"benchmark-{uuid.uuid4().hex[:6]}"


def moment_of_readiness(port: int) -> float:
    deadline = time.monotonic() + 900
    while not is_ready(Endpoint(f"http://127.0.0.1:{port}", "")) and time.monotonic() < deadline:
        time.sleep(0.02)
    return time.monotonic()


def timed_start(argv: list[str], port: int) -> dict[str, float]:
    with ThreadPoolExecutor() as pool:
        began, ready = time.monotonic(), pool.submit(moment_of_readiness, port)
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            noticed = [time.monotonic() for line in process.stderr if "s] checking" in line]
        ended = time.monotonic()
    if process.returncode:
        sys.exit(f"{' '.join(argv)} failed")
    figures = {"in all": ended - began, "done after readiness": ended - ready.result()}
    return figures | ({"readiness noticed after": noticed[0] - ready.result()} if noticed else {})


def timed_death(argv: list[str]) -> dict[str, float]:
    """`up` waits on a frozen engine, which is then killed."""
    container = f"qwenstack-{NAME}-engine-1"
    measure(["docker", "exec", container, "bash", "-c", "kill -STOP $(cat /proc/1/task/1/children)"])
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "s] starting" in line)
        time.sleep(2)
        killed = time.monotonic()
        measure(["docker", "kill", container])
        next(line for line in process.stderr if "The engine ended" in line)
        return {"death reported after": time.monotonic() - killed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    recipe = ["cpu-demo", "--name", NAME, *(f"--set={setting}" for setting in [*options.settings, f"port={port}"])]
    up, down = [QWENSTACK, "up", *recipe], [QWENSTACK, "down", NAME]
    runs: dict[str, list[dict[str, float]]] = {"qwenstack up": [], "compose up --wait": []}
    with tempfile.TemporaryDirectory() as folder:
        measure([QWENSTACK, "render", *recipe, "-o", f"{folder}/compose.yml"])
        try:
            measure(up)  # the first start may download
            for _ in range(options.runs):
                measure(down)
                runs["qwenstack up"].append(timed_start(up, port) | timed_death(up))
                measure(down)
                wait = ["docker", "compose", "-f", f"{folder}/compose.yml", "up", "--wait"]
                runs["compose up --wait"].append(timed_start(wait, port))
        finally:
            measure(down)
    for command, samples in runs.items():
        for figure in samples[0]:
            values = [sample[figure] for sample in samples]
            print(f"{command:18} {figure:24} median {statistics.median(values):5.2f} s, worst {max(values):5.2f} s")


if __name__ == "__main__":
    main()
