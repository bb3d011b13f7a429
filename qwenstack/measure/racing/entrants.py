"""Who takes part in a race, and what that downloads."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from qwenstack.engines import checked, engine_for
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.setups import public_setups
from qwenstack.hub.commits import source_of
from qwenstack.hub.lookup import Models
from qwenstack.loading import load_recipe
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.identity import new_pick_name, stored_pick
from qwenstack.preparing.prepare import prepare
from qwenstack.progress import Report
from qwenstack.recipe.members import refuse_several
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import image_id
from qwenstack.sizing.choice import RankedModel
from qwenstack.sizing.choose import choose
from qwenstack.stack.plan import Plan


@dataclass(frozen=True)
class Entrant:
    label: str
    recipe: Recipe
    command: str
    """What makes it the user's own, should it win."""


def entrants_named(names: Sequence[str], settings: Sequence[str], report: Report) -> list[Entrant]:
    """Each name is what `up` takes, or the number of a row of `init`. No names are all its rows."""

    @cache
    def rows() -> Sequence[RankedModel]:
        earlier = stored_pick(None)
        hardware, stack = Hardware(), earlier.name if earlier else new_pick_name()
        return choose(hardware.host(stack), Models(ask_hub=False), hardware.preferences()).options

    def entrant(name: str) -> Entrant:
        if name.startswith("-"):
            raise InputError("A race takes no engine flags, as its engines may differ.", "Put them in a recipe.")
        if not name.isdecimal() or Path(name).exists():
            return Entrant(name, prepare(name, settings, report=report), f"qwenstack up {shlex.join([name, *sets])}")
        if not 1 <= int(name) <= len(rows()):
            raise InputError(f"`init` has no row {name} on this host.", "`qwenstack init -o -` shows its table.")
        row = rows()[int(name) - 1]
        recipe = load_recipe({"extends": row.extends} | row.changes, settings, name=f"row-{name}")
        return Entrant(f"row {name} ({row.entry.title} {row.candidate.quant})", recipe, f"qwenstack init --pick {name}")

    sets = [word for setting in settings for word in ("--set", setting)]
    entrants = [entrant(name) for name in names or [str(number) for number in range(1, len(rows()) + 1)]]
    _check(entrants)
    return entrants


def _check(entrants: Sequence[Entrant]) -> None:
    if len(entrants) < 2:
        raise InputError("A race needs two entries or more.", "Name recipes, stacks, or rows of `init`: --race A B")
    if twice := [label for label, count in Counter(each.label for each in entrants).items() if count > 1]:
        raise InputError(f"{twice[0]} is named twice.", "Name each entry once.")
    for entrant in entrants:
        if entrant.recipe.cluster:
            raise InputError(f"{entrant.label} runs on several machines, and a race on one.", "Leave it out.")
        refuse_several(entrant.recipe, "A race compares single ones.", "--set more_models=null leaves the first.")
        checked(entrant.recipe)


def download_lines(plans: Sequence[Plan], daemon: Daemon, models: Models) -> list[str]:
    """The total, and then each thing that the host lacks. What two entries share counts once."""
    sizes = dict(item for plan in plans for item in _downloads(plan, daemon, models))
    if not sizes:
        return ["The race downloads nothing."]
    known = f"about {sum(size or 0 for size in sizes.values()):.1f} GB"
    total = f"{known}, and more of unknown size" if None in sizes.values() else known
    listed = (f"  {what}: {'unknown' if size is None else f'{size:.1f} GB'}" for what, size in sizes.items())
    return [f"The race downloads {total}:", *listed]


def _downloads(plan: Plan, daemon: Daemon, models: Models) -> Iterator[tuple[str, float | None]]:
    recipe = plan.wanted.running
    setup = next((setup for setup in public_setups() if load_recipe(setup.recipe).image == recipe.image), None)
    if not image_id(daemon, recipe.image):
        usual = engine_for(recipe).image_gib if recipe.uses_gpu and not recipe.server else None
        yield recipe.image.partition("@")[0], setup.image_gb if setup else usual
    for model in plan.downloads:
        size = None
        with suppress(QwenstackError):
            size = models.of(model).size / 1e9
        yield " ".join(filter(None, source_of(model)[:2])), size
    if not recipe.hands_on("model"):
        yield f"{recipe.model}, unless its server has it already", setup.model_gb if setup else None
