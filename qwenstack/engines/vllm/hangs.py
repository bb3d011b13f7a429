"""The probe for a hang of vLLM."""

from pathlib import Path

from qwenstack.engines.hangs import SCRIPT_FOLDER, HangProbe
from qwenstack.engines.values import Launch
from qwenstack.engines.vllm.launch import local_address
from qwenstack.recipe.schema import Recipe

_SCRIPT = f"{SCRIPT_FOLDER}/probe.py"


def hang_probe(recipe: Recipe, launch: Launch) -> HangProbe:
    script = Path(__file__).with_name("probe.py").read_text("utf-8")
    blind_spot = "vLLM shows no progress with --disable-log-stats" if "--disable-log-stats" in launch.argv else ""
    task = [] if recipe.served_task == "chat" else [recipe.served_task]
    command = ["python3", _SCRIPT, local_address(recipe), recipe.served_name, *task]
    return HangProbe(command, {_SCRIPT: script}, blind_spot)
