"""Our recipes for 12, 16 and 24 GB cards beside llama.cpp's own defaults and desktop-16gb, on one GPU in one run.

    python -m benchmarks.gaming_cards [--only PATTERN] [--also "RECIPE KEY=VALUE ..."]...

It needs Docker and an idle NVIDIA GPU, which it cuts down to each size. Every server gets the same image and context,
and a model of the real one's shape whose routing is made up. None drafts, since a shape cannot show what a draft gains.
`--also` measures other settings beside a recipe, to tune it. Each result is printed as it comes, and the table last.
"""

import argparse
import json
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import requests

import qwenstack
from qwenstack import QwenstackError, Recipe
from qwenstack.tables import aligned
from tests.gpu import card
from tests.gpu.images import llama_image_for
from tests.gpu.load import KEY, Server
from tests.gpu.shapes import store_shape
from tests.rig.ports import unused_port
from tests.rig.tools import call

DEFAULTS = "llama.cpp's defaults"
RIVALS = {
    "qwen36-35b-16gb": ["desktop-16gb", DEFAULTS],
    "qwen36-35b-12gb": [DEFAULTS],
    "qwen36-35b-24gb": [DEFAULTS],
    "qwen38-27b-24gb": [DEFAULTS],
}
STACK = "gaming-cards-benchmark"
SPEEDS = ("prompt", "skewed", "uniform")


@dataclass
class Result:
    recipe: str
    server: str
    prompt: float = 0
    skewed: float = 0
    uniform: float = 0
    used_mib: int = 0
    fit_mib: int = 0
    fit_decoding: str = ""
    failure: str = ""


@contextmanager
def as_stack(recipe: Recipe) -> Iterator[Server]:
    try:
        stack = qwenstack.up(recipe, force=True, rollback=False)
        yield Server(stack.url, stack.model)
    finally:
        qwenstack.down(recipe.name)


@contextmanager
def with_defaults(recipe: Recipe) -> Iterator[Server]:
    """The server is told the model and the context, and places and sizes all else by itself."""
    options = ["--gpus=all", f"--publish=127.0.0.1:{recipe.port}:8080", f"--volume={recipe.model}:/model.gguf:ro"]
    arguments = ["--model", "/model.gguf", "--ctx-size", str(recipe.context), "--host", "0.0.0.0", "--port", "8080"]
    container = call("docker", "run", "--detach", *options, recipe.image, *arguments).strip()
    server = Server(f"http://127.0.0.1:{recipe.port}", "model")
    try:
        while not is_ready(server):
            if call("docker", "inspect", "--format={{.State.Running}}", container).strip() != "true":
                raise QwenstackError("llama.cpp stopped with its defaults.")
            time.sleep(0.2)
        yield server
    finally:
        call("docker", "rm", "--force", container)


def is_ready(server: Server) -> bool:
    with suppress(requests.RequestException):
        return requests.get(f"{server.url}/health", timeout=5).ok
    return False


def measure(ours: Recipe, model: Path, name: str) -> Result:
    """`name` is a recipe with any settings after it, or DEFAULTS."""
    source, *settings = [ours.name] if name == DEFAULTS else shlex.split(name)
    same = [f"image={llama_image_for(ours.image)}", f"model={model}", f"context={ours.context}", "speculative_tokens=0"]
    recipe = qwenstack.prepare(source, [*same, f"port={unused_port()}", *settings], name=STACK)
    result, idle = Result(ours.name, name), card.mib_in_use()
    report = qwenstack.fit(recipe)
    if name != DEFAULTS:
        result.fit_mib = report.plan.devices[0].usage.total // card.MIB
        if speed := report.speed:
            result.fit_decoding = f"{speed.decode_tps:.0f} ({speed.low:.0f} to {speed.high:.0f})"
    try:
        with with_defaults(recipe) if name == DEFAULTS else as_stack(recipe) as server:
            result.prompt = round(server.prompt_speed())
            result.skewed = round(server.decoding_speed("skewed"), 1)
            if report.model.shape.experts:
                result.uniform = round(server.decoding_speed("uniform"), 1)
            result.used_mib = card.mib_in_use() - idle
    except (QwenstackError, AssertionError, requests.RequestException) as error:
        result.failure = str(error)[:500]
    print(json.dumps(asdict(result)), flush=True)
    return result


def row(result: Result, results: list[Result]) -> list[object]:
    """Each speed of ours is followed by its ratio to the better rival's."""
    rivals = [other for other in results if other.recipe == result.recipe and other.server in RIVALS[result.recipe]]
    speeds = []
    for kind in SPEEDS:
        speed, best = getattr(result, kind), max((getattr(rival, kind) for rival in rivals), default=0)
        speeds.append(f"{speed:.0f} ({speed / best:.2f}x)" if best and result not in rivals else round(speed) or "")
    return [result.recipe, result.server, *speeds, result.used_mib, result.fit_mib or "", result.fit_decoding]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="A pattern for 'RECIPE: SERVER', such as 16gb or -24gb.*defaults.")
    parser.add_argument("--also", action="append", default=[], help="One of our recipes, and settings to change.")
    options, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_STATE_HOME=home, QWENSTACK_MODELS=home, QWENSTACK_API_KEY=KEY, HF_HUB_OFFLINE="1")
        for name, rivals in RIVALS.items():
            servers = [server for server in (name, *rivals) if re.search(options.only, f"{name}: {server}")]
            servers += [server for server in options.also if server.split()[0] == name]
            if servers:
                ours = qwenstack.load_recipe(name)
                with card.card_of(card.card_size(ours)):
                    results += [measure(ours, store_shape(ours), server) for server in servers]
    header = ["Beside", "Server", "Prompt", "Skewed", "Uniform", "MiB", "fit's MiB", "fit's decoding"]
    print("\n".join(aligned(header, [row(result, results) for result in results])))
    if failed := [result.server for result in results if result.failure]:
        raise SystemExit(f"These failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
