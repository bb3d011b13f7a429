"""How much memory a recipe takes on a host, and whether it fits."""

from dataclasses import replace
from importlib import import_module

from qwenstack.findings import Finding
from qwenstack.fit.devices import UNSEEN_GPU, visible_gpus
from qwenstack.fit.llamacpp.split_rules import split_findings
from qwenstack.fit.memory import Plan
from qwenstack.fit.model.lookup import Models
from qwenstack.host.values import Host
from qwenstack.recipe.schema import Recipe


def plan(recipe: Recipe, host: Host, models: Models | None = None) -> Plan:
    """Raises QwenstackError when the model cannot be sized. Pass `models` to read it once for many plans."""
    model = (models or models_for(host)).of(recipe)
    findings = [*gpu_findings(recipe, host), *(Finding("warning", text, code="model-size") for text in model.warnings)]
    if recipe.uses_gpu and not visible_gpus(recipe, host):
        host = replace(host, gpus=(UNSEEN_GPU,), gpu_problem="not seen")
        container = recipe.container.model_copy(update={"gpus": "all"})
        env = {name: value for name, value in recipe.env.items() if name != "CUDA_VISIBLE_DEVICES"}
        recipe = recipe.model_copy(update={"container": container, "env": env})
    estimated: Plan = import_module(f"qwenstack.fit.{recipe.engine}.estimate").estimate(recipe, model, host)
    return replace(estimated, findings=(*findings, *estimated.findings))


def models_for(host: Host, *, ask_hub: bool = True) -> Models:
    return Models(files_are_here=not host.is_remote, ask_hub=ask_hub)


def gpu_findings(recipe: Recipe, host: Host) -> list[Finding]:
    """Whether the GPUs that the recipe names are there. This needs no model."""
    gpus = visible_gpus(recipe, host)
    if not recipe.uses_gpu or (host.gpu_problem and not gpus):
        return []
    if not host.gpus:
        fix = "Without one, try `qwenstack up cpu-demo`. To size other hardware: qwenstack fit RECIPE --gpu 24"
        return [Finding("error", f"{recipe.name} needs an NVIDIA GPU, and this host has none.", fix, code="no-gpu")]
    if not gpus or not all(map(host.gpus_for, recipe.container.gpus.split(","))):
        cause = f"The recipe names a GPU that this host lacks; it has {', '.join(str(gpu.index) for gpu in host.gpus)}."
        return [Finding("error", cause, "--set container.gpus=all", code="gpu-missing")]
    return list(split_findings(recipe, gpus)) if recipe.engine == "llamacpp" else []
