"""Real vLLM on a GPU, without Docker or a download: `fit` beside vLLM's own figures, a second start beside a cold
one, and `bench`'s warm case. vLLM gets gb10-fp8's rendered arguments and environment, and random weights.

    python benchmarks/real_vllm.py OUT_DIR [--minutes 30] [--without-mtp] [-- MORE_VLLM_ARGUMENTS]

It needs vLLM in this Python and an otherwise idle GPU of 80 GB or more. OUT_DIR gets each start's log, and a line in
results.jsonl as each result comes. It exits 1 when `fit` promised more tokens than vLLM gave, or over 3% fewer.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shape_checkpoint import MODEL, write_checkpoint

from qwenstack import load_recipe
from qwenstack.engines import engine_for
from qwenstack.engines.plan import plan
from qwenstack.engines.vllm import ENGINE
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import GIB, MIB
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.hub.lookup import Models
from qwenstack.measure.client import Client
from qwenstack.measure.speed.measure import run_workload
from qwenstack.measure.speed.workload import Workload
from qwenstack.runtime.answers import confirm_answers, is_ready
from qwenstack.runtime.endpoint import Endpoint

RECIPE = "gb10-fp8"
NO_MTP = "speculative_tokens=0"
KEPT = [folder.removeprefix("/root/") for folder in ENGINE.caches]
WORKLOAD = Workload(prompts=(4096,), depths=(), concurrency=(), generate=16, repeats=2)
MOST_UNDER = 0.03
LOGGED = {
    "weights_gib": r"Model loading took ([\d.]+) GiB",
    "cache_gib": r"Available KV cache memory: ([\d.]+) GiB",
    "tokens": r"GPU KV cache size: ([\d,]+) tokens",
    "block_tokens": r"attention block size to (\d+) tokens",
    "activations_gib": r"torch peak memory increase: ([\d.]+)GiB",
    "outside_torch_gib": r"non-torch forward increase memory: ([\d.]+)GiB",
    "graphs_gib": r"Estimated CUDA graph memory: ([\d.]+) GiB",
    "compile_seconds": r"\(compilation: ([\d.]+) s\)",
}
# Only the worker's debug lines say what the memory went to.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(levelname)s %(asctime)s %(message)s"}},
    "handlers": {"out": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": {
        "vllm": {"handlers": ["out"], "level": "INFO", "propagate": False},
        "vllm.v1.worker.gpu_worker": {"level": "DEBUG"},
    },
}


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    endpoint: Endpoint
    log: Path
    began: float

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self.began, 1)

    def figures(self) -> dict[str, float]:
        text = self.log.read_text(errors="replace")
        found = {name: re.search(pattern, text) for name, pattern in LOGGED.items()}
        return {name: float(match[1].replace(",", "")) for name, match in found.items() if match}

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if self.process.poll() is not None:
                raise QwenstackError("vLLM stopped.", f"Read {self.log}.")
            time.sleep(0.5)


class Trial:
    def __init__(self, out: Path, work: Path, extra: list[str]) -> None:
        self.out, self.work, self.extra = out, work, extra
        self.home, self.host = work / "home", probe_host()
        self.idle = gpu_memory_in_use(None) or 0
        self.misses: list[str] = []
        write_checkpoint(work / "shape")
        (work / "logging.json").write_text(json.dumps(LOGGING))
        self.record("host", description=self.host.describe())

    def record(self, name: str, **results: Any) -> None:
        line = json.dumps({"name": name} | results)
        print(line, flush=True)
        with (self.out / "results.jsonl").open("a") as file:
            print(line, file=file)

    def attempt(self, step: Callable[..., None], name: str, *settings: str) -> None:
        """A start that fails does not cost the others."""
        try:
            step(name, *settings)
        except QwenstackError as error:
            self.misses.append(name)
            self.record(name, failure=str(error))
        while (gpu_memory_in_use(None) or 0) > self.idle + 256 * MIB:
            time.sleep(0.5)
        self.record(name, written_bytes=self.forget())

    def serve(self, name: str, *settings: str) -> None:
        with self.started(name, *settings) as server:
            server.wait_until(lambda: is_ready(server.endpoint))
            ready = server.seconds
            self.compare(name, server, *settings)
            confirm_answers(server.endpoint, 300)
            used = (gpu_memory_in_use(None) or 0) // MIB
            self.record(name, ready_seconds=ready, answered_seconds=server.seconds, nvidia_smi_mib=used)
            if name == "second":
                self.record(name, **asyncio.run(bench(server.endpoint)))

    def size(self, name: str, setting: str) -> None:
        """Stops as soon as vLLM has sized its cache."""
        with self.started(name, setting) as server:
            server.wait_until(lambda: "tokens" in server.figures())
            self.compare(name, server, setting)

    def compare(self, name: str, server: Server, *settings: str) -> None:
        recipe = load_recipe(RECIPE, [f"model={MODEL}", *settings])
        planned, logged = plan(recipe, self.host, Models()), server.figures()
        promised = {
            "weights_gib": round(planned.usage.weights / GIB, 2),
            "cache_gib": round(planned.details["pool_bytes"] / GIB, 2),
            "tokens": planned.details["logged_tokens"],
            "block_tokens": planned.details["block_tokens"],
        }
        error = promised["tokens"] / logged["tokens"] - 1
        if not -MOST_UNDER <= error <= 0:
            self.misses.append(name)
        self.record(name, settings=settings, fit=promised, vllm=logged, error=f"{error:+.1%}")

    @contextmanager
    def started(self, name: str, *settings: str) -> Iterator[Server]:
        recipe = load_recipe(RECIPE, [f"model={self.work / 'shape'}", *settings])
        launch = engine_for(recipe).launch(recipe)
        outside = {mount.target: mount.source for mount in launch.mounts} | {"0.0.0.0": "127.0.0.1"}
        argv = [*(outside.get(word, word) for word in launch.argv), "--load-format", "dummy", *self.extra]
        (self.home / "tmp").mkdir(parents=True, exist_ok=True)
        env = {"HOME": self.home, "TMPDIR": self.home / "tmp", "VLLM_LOGGING_CONFIG_PATH": self.work / "logging.json"}
        env |= {name: value.replace("/root", str(self.home), 1) for name, value in launch.env.items()}
        log = self.out / f"{name}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", *argv],
                env={**os.environ, **env},
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        try:
            yield Server(
                process, Endpoint(f"http://127.0.0.1:{launch.port}", recipe.served_name), log, time.monotonic()
            )
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def forget(self) -> dict[str, int]:
        """Deletes what a container would lose. Returns the size of each folder that was in the home folder."""
        sizes: dict[str, int] = {}
        for path in [path for path in self.home.rglob("*") if path.is_file()]:
            relative = path.relative_to(self.home)
            kept = next((folder for folder in KEPT if relative.is_relative_to(folder)), None)
            folder = kept or "/".join(relative.parts[:2])
            sizes[folder] = sizes.get(folder, 0) + path.stat().st_size
            if not kept:
                path.unlink()
        shutil.rmtree(self.home / "tmp")
        return sizes


async def bench(endpoint: Endpoint) -> dict[str, Any]:
    async with Client(endpoint.url) as client:
        speeds = await run_workload(client, WORKLOAD, lambda _: None)
    shown = {"case": {"label"}, "prompt_tokens": True, "cached_tokens": True, "time_to_first_token": {"p50"}}
    return {"bench": [row.model_dump(include=shown) for row in speeds.measurements], "notes": speeds.notes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=30, help="stop after this long")
    parser.add_argument("--without-mtp", action="store_true", help="only two starts, both without MTP")
    parser.add_argument("extra", nargs="*")
    options = parser.parse_intermixed_args()
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The time is up. Raise --minutes."))
    signal.alarm(round(options.minutes * 60))
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        trial = Trial(options.out, Path(work), options.extra)
        common = [NO_MTP] if options.without_mtp else []
        trial.attempt(trial.serve, "cold", *common)
        # The share is no part of what vLLM compiles, so one start shows both.
        trial.attempt(trial.serve, "second", *common, "memory_share=0.9")
        if not options.without_mtp:
            trial.attempt(trial.size, "no-mtp", NO_MTP)
    if trial.misses:
        sys.exit(f"These starts failed, or fit missed its aim: {', '.join(trial.misses)}")


if __name__ == "__main__":
    main()
