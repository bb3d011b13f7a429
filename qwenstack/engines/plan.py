"""A recipe on a host: how much memory its engine takes there, and whether it fits."""

from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol

from qwenstack.engines import engine_for
from qwenstack.engines.devices import UNSEEN_GPU, visible_gpus
from qwenstack.engines.values import S, Settings
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Gpu, Host
from qwenstack.facts.makers import makers
from qwenstack.facts.memory import MemoryEstimate
from qwenstack.facts.models.shape import Model
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe


class ModelSource(Protocol):
    def of(self, recipe: Recipe) -> Model:
        """Raises QwenstackError when the model cannot be sized."""


@dataclass(frozen=True)
class Situation(Generic[S]):
    recipe: Recipe
    settings: S
    host: Host
    gpus: tuple[Gpu, ...]
    """Those that the engine sees, in its order."""
    models: ModelSource
    model: Model | None = None
    plan: MemoryEstimate | None = None
    """None, like `model`, when the model cannot be sized."""

    @property
    def fits(self) -> bool:
        return self.plan is not None and not self.plan.shortfall

    def with_fields(self, **fields: Any) -> "Situation[S]":
        """With other values for plain fields. They are not validated, as a search tries hundreds."""
        return situation_of(self.recipe.model_copy(update=fields), self.host, self.models)


def situation_of(recipe: Recipe, host: Host, models: ModelSource, *, must_size: bool = False) -> Situation[Any]:
    engine = engine_for(recipe)
    situation = Situation(recipe, engine.settings(recipe), host, visible_gpus(recipe, host), models)
    unseen = replace(situation, gpus=(UNSEEN_GPU,), host=replace(host, gpus=(UNSEEN_GPU,), gpu_problem="not seen"))
    try:
        sizer, model = engine.sizing, models.of(recipe)
        planned = sizer.estimate(unseen if recipe.uses_gpu and not situation.gpus else situation, model)
    except QwenstackError:
        if must_size:
            raise
        return situation
    warnings = (Finding("warning", text, code="model-size") for text in model.warnings)
    return replace(
        situation,
        model=model,
        plan=replace(planned, findings=(*gpu_findings(recipe, host, situation.settings), *warnings, *planned.findings)),
    )


def plan(recipe: Recipe, host: Host, models: ModelSource) -> MemoryEstimate:
    """Raises QwenstackError when the model cannot be sized."""
    planned = situation_of(recipe, host, models, must_size=True).plan
    assert planned
    return planned


def gpu_findings(recipe: Recipe, host: Host, settings: Settings | None = None) -> list[Finding]:
    """Whether the GPUs that the recipe names are there. This needs no model."""
    gpus, engine = visible_gpus(recipe, host), engine_for(recipe)
    if not recipe.uses_gpu or (host.gpu_problem and not gpus):
        return []
    if not (present := host.gpus_for("all", recipe.maker)):
        cause = f"{recipe.name} needs an {recipe.gpu_maker.title} GPU, and this host has none."
        fix = "Without one, try `qwenstack up cpu-demo`. To size other hardware: qwenstack fit RECIPE --gpu 24"
        if other := next(iter(host.gpus), None):
            can_move = makers()[other.maker].backends.keys() & engine.backends
            fix = f"For its {other.name}: " + (f"--set maker={other.maker}" if can_move else "qwenstack init")
        return [Finding("error", cause, fix, code="no-gpu")]
    if not gpus or not all(host.gpus_for(named, recipe.maker) for named in recipe.container.gpus.split(",")):
        listed = ", ".join(f"GPU {gpu.index} ({gpu.name})" for gpu in present)
        cause = f"The recipe names a GPU that this host lacks. The host has {listed}."
        return [Finding("error", cause, "--set container.gpus=all", code="gpu-missing")]
    return list(engine.rules.of_gpus(settings or engine.settings(recipe), gpus))
