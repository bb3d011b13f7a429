"""bench beside llama.cpp's own timings of the same requests, and beside llama-benchy on the same server.

llama-benchy is not installed with the project: `uv tool install llama-benchy`, or name it with --benchy. It gets its
tokenizer from a file and its text from loopback, with the Hub and telemetry switched off.
"""

import argparse
import functools
import http.server
import json
import random
import re
import shutil
import sys
import threading
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

from demo_stack import demo_recipe
from huggingface_hub import hf_hub_download
from measuring import measure

from qwenstack.measure.prose import sentences
from qwenstack.measure.speed.bench import bench
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.stacks import Stack
from qwenstack.stack.up import up

PROMPT, GENERATE, REPEATS = 512, 64, 2
TARGET = 0.03


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def run_benchy(program: str, endpoint: Endpoint, scratch: Path) -> dict[str, list[float]]:
    tokenizer = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json", cache_dir=scratch / "hub")
    (scratch / "book.txt").write_text(" ".join(sentences(random.Random(0), 20_000)))
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "HOME": str(scratch)}
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=scratch)) as books:
        threading.Thread(target=books.serve_forever, daemon=True).start()
        options = {
            "--base-url": f"{endpoint.url}/v1",
            "--model": endpoint.model,
            "--tokenizer": tokenizer,
            "--book-url": f"http://127.0.0.1:{books.server_port}/book.txt",
            "--pp": PROMPT,
            "--tg": GENERATE,
            "--runs": REPEATS,
            "--extra-body": "temperature=0",
            "--format": "json",
            "--save-result": scratch / "benchy.json",
        }
        words = [word for pair in options.items() for word in pair]
        measure([program, *words, "--exact-tg", "--no-cache", "--skip-coherence"], env=offline)
        books.shutdown()
    (result,) = json.loads((scratch / "benchy.json").read_text())["benchmarks"]
    return {"prompt": result["pp_throughput"]["values"], "generation": result["tg_throughput"]["values"]}


def logged_speeds(stack: Stack, figure: str) -> list[float]:
    """The machine's speed drifts, so llama-benchy too is held against the server's timings of its own requests."""
    label = "prompt eval time" if figure == "prompt" else "  eval time"
    return [float(speed) for speed in re.findall(rf"{label} .*?([\d.]+) tokens per second", read_log(connect(), stack))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchy", default=shutil.which("llama-benchy"))
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    # One thread leaves a core to the clients.
    with demo_recipe("threads=1", "context=2048") as (recipe, scratch):
        stack = up(recipe)
        endpoint = Endpoint(stack.url, stack.model, stack.api_key)
        for _ in range(options.rounds):  # in turns, so that a drift of the machine meets both
            speeds = bench(
                stack, prompt=PROMPT, depth=0, concurrency=1, generate=GENERATE, repeats=REPEATS, warm=False
            ).speeds
            assert speeds
            for figure in ("prompt", "generation"):
                samples["bench", figure] += getattr(speeds.measurements[0], f"{figure}_speed").samples
                samples["server", figure] += getattr(speeds.measurements[0], f"server_{figure}_speed").samples
            for figure, values in run_benchy(options.benchy, endpoint, scratch).items() if options.benchy else ():
                samples["llama-benchy", figure] += values
                samples["server, for it", figure] += logged_speeds(stack, figure)[-len(values) :]

    worst = 0.0
    for figure in ("prompt", "generation"):
        ours = samples["bench", figure]
        print(f"\n{figure} speed, {len(ours)} requests of pp{PROMPT} tg{GENERATE}")
        for source in ("bench", "server", "llama-benchy", "server, for it"):
            if values := samples[source, figure]:
                gap = "" if source == "bench" else f"  bench is {fmean(ours) / fmean(values) - 1:+.2%}"
                print(f"  {source:15}{fmean(values):8.2f} +/-{stdev(values):.2f} t/s{gap}")
        gaps = [abs(mine / its - 1) for mine, its in zip(ours, samples["server", figure], strict=True)]
        print(f"  the worst single request is {max(gaps):.2%} from the server")
        worst = max(worst, abs(fmean(ours) / fmean(samples["server", figure]) - 1))
    print(f"\ntarget: within {TARGET:.0%} of the server" + ("" if options.benchy else "; llama-benchy was not found"))
    sys.exit(0 if worst <= TARGET else "Target missed.")


if __name__ == "__main__":
    main()
