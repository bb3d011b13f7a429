"""The probe for a hang of llama-server.

It asks for the list of adapters, which the inference loop answers without taking a slot. /slots and /metrics would not
do, since newer builds answer those from another thread while a batch hangs.
"""

from pathlib import Path

from qwenstack.engines.hangs import SCRIPT_FOLDER, HangProbe
from qwenstack.engines.values import Launch
from qwenstack.recipe.schema import Recipe

_SCRIPT = f"{SCRIPT_FOLDER}/probe.sh"
_ROUTER_FLAGS = {"--models-preset", "--models-dir"}


def hang_probe(recipe: Recipe, launch: Launch) -> HangProbe:
    values = dict(zip(launch.argv, launch.argv[1:], strict=False))
    may_sleep = values.get("--sleep-idle-seconds", "-1") != "-1" or not _ROUTER_FLAGS.isdisjoint(values)
    device = "gpu" if recipe.uses_gpu and recipe.gpu_layers != 0 else "cpu"
    command = ["sh", _SCRIPT, str(launch.port), device, *(["sleeps"] if may_sleep else [])]
    return HangProbe(command, {_SCRIPT: Path(__file__).with_name("probe.sh").read_text("utf-8")})
