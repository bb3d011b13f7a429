"""tune, from a deliberately poor cpu-demo, against an exhaustive grid of 27 points.

tune may start the server 9 times, its two repeat runs included. One pass over the grid only picks a rival: the fastest
point other than tune's. The two then always run four times each, taking turns to go first, and only those runs count.
With --wrong, tune is offered a model cut down to two layers instead: much faster, and it talks nonsense.
"""

import argparse
import os
import sys
from itertools import product
from pathlib import Path
from statistics import fmean

import gguf
from demo_stack import demo_recipe

from qwenstack.cli.measuring import print_table
from qwenstack.facts.knobs import Knob, Point, point_text
from qwenstack.facts.results import Tuning
from qwenstack.measure.checks.suite import CheckOptions
from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.report.tables import trial_table
from qwenstack.measure.speed.measure import measure
from qwenstack.measure.target import with_client
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.knobs import recipe_at
from qwenstack.measure.tuning.tune import Search, tune
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.stack.down import down
from qwenstack.stack.up import up

POOR = ("threads=1", "ubatch_size=16", "cache_type_k=q4_0", "cache_type_v=q4_0", "context=512")
GRID = [
    Knob("threads", ("1", "2", "3")),
    Knob("ubatch_size", ("16", "32", "512")),
    Knob("cache", ("q4_0/q4_0", "q8_0/q8_0", "f16/f16")),
]
GOAL = Goal("prefill", prompt=64, repeats=3)
CHECKS = CheckOptions(names=("stream",))
TARGET = 0.95
PLAY_OFF_ROUNDS, PLAY_OFF_REPEATS = 4, 10


def tuned(recipe: Recipe, knobs: list[Knob], most_trials: int | None = None) -> Tuning:
    run = tune(recipe, Search(GOAL, most_trials=most_trials, knobs=knobs, checks=CHECKS))
    print_table(trial_table(run))
    assert run.tuning
    return run.tuning


def speed_at(recipe: Recipe, point: Point, repeats: int = GOAL.repeats) -> float:
    stack = up(recipe_at(recipe, point), rollback=False)
    endpoint = Endpoint(stack.url, stack.model, stack.api_key)
    measured, _ = with_client(endpoint, DEFAULT_TIMEOUT, lambda client: measure(client, GOAL.case(None), repeats))
    down(recipe.name)
    speed = GOAL.figure(measured).mean
    print(f"{speed:7.1f} t/s  {point_text(point)}", flush=True)
    return speed


def against_the_grid(recipe: Recipe) -> bool:
    points = [
        dict(zip((knob.name for knob in GRID), values, strict=True)) for values in product(*(k.values for k in GRID))
    ]
    tuning = tuned(recipe, GRID, len(points) // 3 - 2)
    found = tuning.winner or tuning.trials[0].point
    print("\nthe other points of the grid")
    rival = max((point for point in points if point != found), key=lambda point: speed_at(recipe, point))
    print("\nthe play-off")
    ours: list[float] = []
    theirs: list[float] = []
    for turn in range(PLAY_OFF_ROUNDS):
        for point, speeds in [(found, ours), (rival, theirs)][:: -1 if turn % 2 else 1]:
            speeds.append(speed_at(recipe, point, PLAY_OFF_REPEATS))
    share = fmean(ours) / fmean(theirs)
    print(f"\nin {len(tuning.trials)} starts tune found {point_text(found)}")
    print(f"it has {share:.1%} of the speed of its strongest rival, {point_text(rival)}")
    print(f"target: {TARGET:.0%} in {len(points) // 3} trials")
    print(f"load {os.getloadavg()[1]:.1f} over the last 5 minutes; above the number of cores, the result means little")
    return share >= TARGET and len(tuning.trials) <= len(points) // 3


def write_first_layers(source: str, target: Path, layers: int) -> None:
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(target, "llama")
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            value = layers if name == "llama.block_count" else field.contents()
            writer.add_key_value(name, value, *field.types)
    for tensor in reader.tensors:
        if not tensor.name.startswith("blk.") or int(tensor.name.split(".")[1]) < layers:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def rejects_the_wrong(recipe: Recipe, scratch: Path) -> bool:
    write_first_layers(recipe.model, cut := scratch / "two-layers.gguf", 2)
    tuning = tuned(recipe, [Knob("model", (str(cut),))])
    print("target: the faster model is marked wrong and does not win")
    return tuning.trials[1].status == "wrong" and tuning.winner is None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wrong", action="store_true")
    wrong = parser.parse_args().wrong
    with demo_recipe(*(("threads=1", "context=512") if wrong else POOR)) as (recipe, scratch):
        is_met = rejects_the_wrong(recipe, scratch) if wrong else against_the_grid(recipe)
    sys.exit(0 if is_met else "Target missed.")


if __name__ == "__main__":
    main()
