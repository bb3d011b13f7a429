"""The probe for a hang of vLLM."""

from pathlib import Path

from qwenstack.engines.hangs import SCRIPT_FOLDER, HangProbe
from qwenstack.engines.values import Launch
from qwenstack.engines.vllm.launch import local_address
from qwenstack.recipe.schema import Recipe

_SCRIPT = f"{SCRIPT_FOLDER}/probe.py"
# The least work that each task can be given. A request that names no model goes to the one that is served.
_QUESTIONS = {
    "chat": ("/v1/completions", '{"prompt":"Hi","max_tokens":1}'),
    "embed": ("/v1/embeddings", '{"input":"Hi"}'),
    "rerank": ("/v1/rerank", '{"query":"Hi","documents":["Hi"]}'),
}


def hang_probe(recipe: Recipe, launch: Launch) -> HangProbe:
    script = Path(__file__).with_name("probe.py").read_text("utf-8")
    blind_spot = "vLLM shows no progress with --disable-log-stats" if "--disable-log-stats" in launch.argv else ""
    command = ["python3", _SCRIPT, local_address(recipe), *_QUESTIONS[recipe.served_task]]
    return HangProbe(command, {_SCRIPT: script}, blind_spot)
