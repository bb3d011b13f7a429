"""`fit` against a real llama-server on a GPU, without Docker and without a download.

    python -m benchmarks.real_gpu LLAMA_SERVER [--seconds 100] [--only TEXT] [--logs FOLDER] [--cpu] [--vulkan]

It loads zero-weight models, which take the memory and the time of real ones. For each, it prints the predicted memory
beside nvidia-smi's after a prompt, and the predicted speed beside that of `bench`. Zero weights say nothing of how many
drafted tokens are accepted, so the prediction is also shown for the share that was.

The GPU must be otherwise idle. The exit code is 1 if a case fails or is not reached, or if its memory is predicted too
low or more than 3% too high. `--cpu` rehearses the run with small shapes, and judges no memory.

`--vulkan` is for a Vulkan build of the server. It is held against the recipe for an AMD card of the GPU's size, and as
no constant was fitted to Vulkan, only too low a prediction fails. With `--cpu`, it rehearses on Mesa's software device.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from qwenstack import Measurement, QwenstackError, Recipe, bench
from qwenstack.engines import engine_for
from qwenstack.engines.plan import situation_of
from qwenstack.engines.speed import fitted_constants, speed_of
from qwenstack.facts.host import GIB, MIB, Host
from qwenstack.facts.speed import Speed
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.hub.lookup import Models
from qwenstack.loading import recipe_from_data
from qwenstack.runtime.answers import is_ready
from qwenstack.runtime.endpoint import Endpoint
from tests.sizing.gguf_maker import QWEN_9B, QWEN_27B, QWEN_35B, Design, make_model

DESIGNS = {"9B": QWEN_9B, "27B": QWEN_27B, "35B-A3B": QWEN_35B}
CASES = [("9B", 0), ("27B", 2), ("35B-A3B", 2), ("27B", 0), ("35B-A3B", 0), ("9B", 2)]
"""A shape and its drafted tokens, the most telling first."""
SETTINGS = {"context": 32768, "parallel": 1, "flash_attention": "on", "cache_type_k": "q8_0", "cache_type_v": "q8_0"}
PORT = 18433
MEMORY_AIM = 0.03
START_SECONDS = 60


def shrunk(design: Design) -> Design:
    small = {"layers": 4, "width": 256, "heads": 4, "feed_forward": 256, "vocabulary": 1024, "value_heads": 16}
    return replace(design, **small, experts=min(design.experts, 16))


def recipe_for(model: Path, drafts: int, on_cpu: bool, vulkan: bool) -> Recipe:
    data = {
        "engine": "llamacpp",
        "image": f"ghcr.io/ggml-org/llama.cpp:server-{'' if on_cpu else 'cuda-'}b12651",
        "model": str(model),
        "speculative_tokens": drafts,
        "flags": {"fit": "off", "verbosity": 4},
    }
    device = {"container": {"gpus": "none"}, "threads": 1} if on_cpu else {"gpu_layers": 999}
    if vulkan:
        data |= {"maker": "amd", "image": "ghcr.io/ggml-org/llama.cpp:server-vulkan-b12651"}
        device = {"gpu_layers": 999, "env": {"GGML_VK_VISIBLE_DEVICES": "0"} if on_cpu else {}}
    return recipe_from_data(data | SETTINGS | device, "real_gpu")


def read_ahead(pool: ThreadPoolExecutor, model: Path) -> None:
    """Filling the page cache takes longer than the load itself, and other cores can do it beforehand."""

    def read(offset: int) -> None:
        with model.open("rb", buffering=0) as file:
            file.seek(offset)
            buffer = bytearray(8 * MIB)
            while file.tell() < offset + GIB and file.readinto(buffer):
                pass

    for offset in range(0, model.stat().st_size, GIB):
        pool.submit(read, offset)


@contextmanager
def serving(server: str, recipe: Recipe, log: Path) -> Iterator[Endpoint]:
    launch = engine_for(recipe).launch(recipe)
    outside = {mount.target: mount.source for mount in launch.mounts}
    outside |= {"0.0.0.0": "127.0.0.1", str(launch.port): str(PORT)}
    argv = [server, *(outside.get(word, word) for word in launch.argv)]
    endpoint, deadline = Endpoint(f"http://127.0.0.1:{PORT}", recipe.served_name), time.monotonic() + START_SECONDS
    with log.open("w") as output:
        process = subprocess.Popen(argv, env=os.environ | launch.env, stdout=output, stderr=output)
    try:
        while not is_ready(endpoint):
            if process.poll() is not None or time.monotonic() > deadline:
                raise QwenstackError(f"The server did not start:\n{log.read_text(errors='replace')[-800:]}")
            time.sleep(0.1)
        yield endpoint
    finally:
        process.kill()
        process.wait()


def speed_line(measured: Measurement, speed: Speed, drafts: int) -> str:
    predicted, accepted = 1 / speed.seconds_at(measured.case.length), ""
    if drafts and measured.acceptance is not None:
        assumed = sum(fitted_constants().acceptance ** position for position in range(drafts + 1))
        scaled = predicted * (1 + drafts * measured.acceptance) / assumed
        accepted = f" ({scaled:.1f} at the measured acceptance of {measured.acceptance:.0%})"
    found = f"{measured.generation_speed.mean:.1f}" if measured.generation_speed else "nothing"
    return f"  speed, {measured.case.label}: fit {predicted:.1f}{accepted}, bench {found} tokens a second"


def run_case(server: str, recipe: Recipe, host: Host, log: Path, depth: int, is_rehearsal: bool) -> bool:
    situation = situation_of(recipe, host, Models(ask_hub=False), must_size=True)
    speed, device = speed_of(situation), situation.plan.devices[0]
    idle, began = gpu_memory_in_use(None) or 0, time.monotonic()
    with serving(server, recipe, log) as endpoint:
        ready = (gpu_memory_in_use(None) or 0) - idle
        print(f"  ready after {time.monotonic() - began:.0f} s, with {ready // MIB} MiB")
        prompt, depth, generate = (64, 64, 16) if is_rehearsal else (512, depth, 128)
        run = bench(endpoint.url, prompt=prompt, depth=depth, concurrency=1, generate=generate, repeats=1, warm=False)
        used = (gpu_memory_in_use(None) or 0) - idle
    excess = device.usage.total / used - 1 if used > 0 else None
    judged = "no GPU memory in use" if excess is None else f"{excess:+.1%}"
    print(f"  memory: fit {device.usage.total // MIB} MiB, nvidia-smi {used // MIB} MiB: {judged}")
    print("    fit:", ", ".join(f"{part} {size / MIB:.0f}" for part, size in vars(device.usage).items() if size))
    buffers = re.findall(r"((?:CUDA\d|Vulkan\w+|CPU\w*) +\w+) buffer size = +([\d.]+)", log.read_text(errors="replace"))
    print("    log:", ", ".join(f"{' '.join(name.split())} {float(size):.0f}" for name, size in buffers))
    for measured in run.speeds.measurements:
        print(speed_line(measured, speed, situation.settings.draft_tokens) if speed else f"  no speed: {speed.reason}")
    for failure in run.failures:
        print(f"  bench failed: {failure.cause}")
    most = math.inf if recipe.uses_render_nodes else MEMORY_AIM
    return not run.failures and (is_rehearsal or (excess is not None and 0 <= excess <= most))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server")
    parser.add_argument("--seconds", type=float, default=100, help="No case is begun after this.")
    parser.add_argument("--only", default="", help="A pattern for the names of the cases to run, such as mtp or 27B.")
    parser.add_argument("--depth", type=int, default=8192, help="Tokens before the second prompt.")
    parser.add_argument("--logs", type=Path, help="Where the server's logs are kept.")
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--vulkan", action="store_true")
    options, began = parser.parse_args(), time.monotonic()
    sys.stdout.reconfigure(line_buffering=True)
    host = probe_host()
    print("host:", host.describe(), "\nsettings:", SETTINGS)
    if not host.gpus and not options.cpu:
        parser.error("There is no GPU. Rehearse with --cpu.")
    if options.vulkan:
        host = replace(host, gpus=tuple(replace(gpu, maker="amd") for gpu in host.gpus))
    named = {f"{shape}-mtp{drafts}" if drafts else f"{shape}-plain": (shape, drafts) for shape, drafts in CASES}
    cases = {name: case for name, case in named.items() if re.search(options.only, name)}
    if not cases:
        parser.error(f"--only matches none of {', '.join(named)}.")
    missed = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(max((host.threads or 1) // 2, 1)) as pool:
        os.environ["XDG_STATE_HOME"] = folder  # runs of zero weights are not worth keeping
        models = {}
        for shape in dict.fromkeys(shape for shape, _ in cases.values()):
            design = replace(shrunk(DESIGNS[shape]) if options.cpu else DESIGNS[shape], draft_layers=1)
            models[shape] = make_model(Path(folder, f"{shape}.gguf"), design)
            read_ahead(pool, models[shape])
        for name, (shape, drafts) in cases.items():
            is_late = (elapsed := time.monotonic() - began) > options.seconds
            print(f"{name}, at {elapsed:.0f} s" + (": not begun, as the time is up" if is_late else ""))
            recipe = recipe_for(models[shape], drafts, options.cpu, options.vulkan)
            log = Path(options.logs or folder, f"{name}.log")
            try:
                is_met = not is_late and run_case(options.server, recipe, host, log, options.depth, options.cpu)
            except QwenstackError as error:
                print(f"  failed: {error.findings[0].cause}")
                is_met = False
            missed += [] if is_met else [name]
    print(f"{len(cases) - len(missed)} of {len(cases)} cases passed in {time.monotonic() - began:.0f} s.", *missed)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
