"""Modes with an open crash report on some hardware. They are data, in an engine's hazards.toml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from qwenstack.engines import engine_for
from qwenstack.engines.preferences import Sizing
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.host import Gpu
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

MODE_OFF, MODE_ON = "1", "0"
"""The values of a hazard's switch."""


@dataclass(frozen=True)
class Hazard:
    code: str
    cause: str
    fix: str = ""
    capability: int | None = None
    cards: int = 1
    command: str = ""
    switch: str = ""

    def strikes(self, gpus: Sequence[Gpu]) -> bool:
        return len(gpus) >= self.cards and any(self.capability in (None, gpu.capability) for gpu in gpus)

    def is_used_by(self, recipe: Recipe) -> bool:
        if self.switch:
            return recipe.env.get(self.switch, MODE_ON) == MODE_ON
        return bool(re.search(self.command, " ".join(engine_for(recipe).launch(recipe).argv)))


def known_hazards(engine: str) -> list[Hazard]:
    return [Hazard(code, **entry) for code, entry in engine_data("hazards.toml").get(engine, {}).items()]


def hazards_of(recipe: Recipe, gpus: Sequence[Gpu]) -> list[Hazard]:
    """Those that the recipe runs into on these GPUs."""
    return [hazard for hazard in known_hazards(recipe.engine) if hazard.strikes(gpus) and hazard.is_used_by(recipe)]


def hazard_findings(recipe: Recipe, gpus: Sequence[Gpu]) -> list[Finding]:
    """Those with a switch need no warning: `up` turns them off, unless the recipe has asked for them."""
    found = (hazard for hazard in hazards_of(recipe, gpus) if not hazard.switch)
    return [Finding("warning", hazard.cause, hazard.fix, code=hazard.code) for hazard in found]


def precautions(recipe: Recipe, gpus: Sequence[Gpu]) -> Sizing:
    """Turn off each mode that these GPUs are reported to fail in, unless the recipe has decided on it."""
    undecided = [hazard for hazard in hazards_of(recipe, gpus) if hazard.switch and hazard.switch not in recipe.env]
    reasons = (f"{each.cause} They are off; --set env.{each.switch}={MODE_ON} turns them on." for each in undecided)
    return Sizing({"env": {each.switch: MODE_OFF for each in undecided}}, tuple(reasons)) if undecided else Sizing()


def with_precautions(recipe: Recipe, gpus: Sequence[Gpu]) -> Recipe:
    return recipe.model_copy(update={"env": recipe.env | precautions(recipe, gpus).changes.get("env", {})})


def new_hazards(start: Recipe, candidate: Recipe, gpus: Sequence[Gpu]) -> list[Hazard]:
    """Those that the candidate would run with, and the recipe that it comes from would not."""
    before, after = (hazards_of(with_precautions(recipe, gpus), gpus) for recipe in (start, candidate))
    return [hazard for hazard in after if hazard not in before]


def without_open_switches(recipe: Recipe) -> dict[str, str]:
    """The recipe's environment for the engine, which takes a switch with any value, even 0, to turn its mode off."""
    switches = {hazard.switch for hazard in known_hazards(recipe.engine)}
    return {name: value for name, value in recipe.env.items() if name not in switches or value != MODE_ON}


def needless_precautions(recipe: Recipe, gpus: Sequence[Gpu]) -> Sizing:
    """Take back the switches that a recipe sets for other cards than these, as they cost speed."""
    is_known = all(gpu.maker for gpu in gpus)  # a card of which only the size is given may be any
    spared = (hazard for hazard in known_hazards(recipe.engine) if is_known and not hazard.strikes(gpus))
    env = {hazard.switch: None for hazard in spared if hazard.switch in recipe.env}
    return Sizing({"env": env} if env else {})
