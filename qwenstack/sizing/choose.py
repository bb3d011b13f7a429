"""Chooses a model, a quant and their settings for a host, among the shortlist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from qwenstack.engines.known_models import known_quants
from qwenstack.engines.plan import ModelSource, situation_of
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.facts.cards import card_of
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.makers import DEFAULT_MAKER, makers
from qwenstack.facts.targets import targets
from qwenstack.images.compatibility import cuda_findings, foreseen_findings
from qwenstack.loading import load_recipe, with_changes
from qwenstack.recipe.schema import Recipe
from qwenstack.sizing.candidates import Candidate, candidates, cut_down
from qwenstack.sizing.room import room_on, with_desktop_settled
from qwenstack.sizing.shortlist import Entry, rank_of, shortlist
from qwenstack.tables import aligned

_CPU, _SPARK = "cpu-demo", "gb10-nvfp4"
_TOO_SMALL = "No model for this GPU fits the memory that is free, with room to spare"
_DATACENTER_MEMORY = 70 * GIB
_MOST_MODELS = 3
_OTHER_QUANT = 0.3
"""Bits by which a quant must differ to be worth a row."""
_QUALITY_NOTE = (
    "Quality is the model's place by Qwen's own published scores, then the bits for each weight; qwenstack measured "
    "neither. Speeds are estimates for one request at an empty context."
)


@dataclass(frozen=True, eq=False)
class RankedModel:
    entry: Entry
    extends: str
    candidate: Candidate
    changes: dict[str, Any]
    """Only what differs from the recipe that it extends."""
    reasons: tuple[str, ...]

    @property
    def score(self) -> float:
        return self.entry.points + self.candidate.score

    @property
    def rank(self) -> int:
        return rank_of(self.entry.title)


@dataclass(frozen=True)
class Choice:
    extends: str
    changes: dict[str, Any] = field(default_factory=dict)
    reasons: tuple[str, ...] = ()
    options: tuple[RankedModel, ...] = ()
    """The choice itself, and then the runners-up."""

    def lines(self) -> list[str]:
        if len(self.options) < 2:
            return list(self.reasons)
        header = ["", "Model", "Quant", "Quality", "Context", "Tokens/s", "Download"]
        table = aligned(header, (_row(option, option is self.options[0]) for option in self.options))
        return [*self.reasons, "", *table, _QUALITY_NOTE, ""]


def choose(host: Host, models: ModelSource, preferences: Preferences = Preferences()) -> Choice:  # noqa: B008 - it is frozen
    if not (gpus := usable_gpus(host)):
        return _demo(host, models, _why_no_card(host))
    preferences = with_desktop_settled(preferences, host)
    reach = maker_for(gpus, host)
    options, assumed = [] if reach else list(_as_written(host, gpus, models, preferences)), list[str]()
    if not options and gpus[0].is_gb10:  # other work holds the memory, and a CPU demo would hide that
        return Choice(_SPARK, {}, (f"{_TOO_SMALL} ({host.describe()}), so {_SPARK} starts only once more is.",))
    if not options:
        room, assumed = room_on(replace(host, gpus=gpus), preferences)
        options = list(_on_cards(room, reach, models, preferences))
    if not options and preferences.desktop:
        room, assumed = room_on(replace(host, gpus=gpus), replace(preferences, desktop=False))
        options = list(_on_cards(room, reach, models, preferences))
        assumed.append("The card is too small to leave a desktop any room to grow.")
    if not options:
        return _demo(host, models, f"{_TOO_SMALL} ({host.describe()})")
    best, *others = _shown(options)
    first = f"For {preferences.aim.name} on {host.describe()}: {best.entry.title}, with {best.candidate.summary}."
    return Choice(best.extends, best.changes, (first, *best.reasons, *assumed, *untried(gpus)), (best, *others))


def usable_gpus(host: Host) -> tuple[Gpu, ...]:
    """An engine runs on one maker's: that of the largest. Cards go before a unified GPU."""
    gpus = [gpu for gpu in host.gpus if gpu.is_gb10 or (gpu.memory_total and not gpu.is_jetson)]
    gpus = [gpu for gpu in gpus if not gpu.is_unified] or gpus
    # One that the table lacks may be a processor's graphics with much RAM set aside.
    known = [gpu for gpu in gpus if gpu.maker == DEFAULT_MAKER or card_of(gpu)] or gpus
    maker = max(known, key=lambda gpu: gpu.memory_total or 0).maker if known else ""
    return tuple(gpu for gpu in gpus if gpu.maker in (maker, ""))


def maker_for(gpus: Sequence[Gpu], host: Host) -> dict[str, Any]:
    """The recipe fields that reach these GPUs. All render nodes would bring the host's other GPUs along."""
    if not (maker := next((gpu.maker for gpu in gpus if gpu.maker not in (DEFAULT_MAKER, "")), None)):
        return {}
    has_others = any(gpu.maker != DEFAULT_MAKER for gpu in set(host.gpus) - set(gpus))
    return {"maker": maker} | ({"container": {"gpus": ",".join(str(gpu.index) for gpu in gpus)}} if has_others else {})


def untried(gpus: Sequence[Gpu]) -> list[str]:
    others = {makers()[gpu.maker].title for gpu in gpus if gpu.maker not in (DEFAULT_MAKER, "")}
    return [f"No {title} GPU has run these settings; `qwenstack prove` tests them on yours." for title in others]


def image_for(recipe: Recipe, host: Host) -> Sizing:
    """An engine that can be built is built where its official image cannot run."""
    if recipe.engine in targets() and cuda_findings(recipe, host):
        reason = "The official image does not suit this driver or card, so one is built for them."
        return Sizing({"build": recipe.engine}, (reason,))
    return Sizing()


def _why_no_card(host: Host) -> str:
    if host.gpu_problem:
        return f"The GPUs could not be listed ({host.gpu_problem})"
    return f"No built-in recipe is made for {host.gpus[0].name}" if host.gpus else "This host has no GPU"


def _demo(host: Host, models: ModelSource, why: str) -> Choice:
    cut = cut_down(situation_of(load_recipe(_CPU), host, models), Preferences())
    sizing = cut.sizing if cut else Sizing()
    return Choice(_CPU, sizing.changes, (f"{why}, so it gets a small model on the CPU.", *sizing.reasons))


def _free(gpu: Gpu) -> int:
    return (gpu.memory_total or 0) - (gpu.memory_used or 0)


def _as_written(
    host: Host, gpus: Sequence[Gpu], models: ModelSource, preferences: Preferences
) -> Iterator[RankedModel]:
    """A Spark and a datacenter card have recipes of their own, which are changed only when they do not fit."""
    largest = max(gpus, key=_free)
    kind = "spark" if largest.is_gb10 else "datacenter" if _free(largest) >= _DATACENTER_MEMORY else None
    one_card = {"container": {"gpus": str(largest.index)}} if len(host.gpus) > 1 else {}
    for entry in (entry for entry in shortlist() if entry.hosts == kind):
        name, changes = entry.recipe_for([largest]), entry.changes | one_card
        recipe = with_changes(load_recipe(name), changes)
        if kind == "datacenter" and (cuda_findings(recipe, host) or foreseen_findings(recipe, host)):
            continue
        # These recipes draft without prefix caching, which costs an agent, or many requests, more than it gains.
        if recipe.speculative_tokens and preferences.aim.name != "chat":
            continue
        found = cut_down(situation_of(recipe, host, models), preferences)
        if found and found.situation.plan and not found.situation.plan.is_tight:
            yield RankedModel(entry, name, found, changes | found.sizing.changes, found.sizing.reasons)


def _on_cards(
    room: Host, reach: dict[str, Any], models: ModelSource, preferences: Preferences
) -> Iterator[RankedModel]:
    fitting: set[str] = set()
    for entry in (entry for entry in shortlist() if entry.hosts == "cards" and len(fitting) < _MOST_MODELS):
        quants = [quant for repository in entry.repositories for quant in known_quants(repository)]
        for name, cards in _arrangements(entry, room.gpus):
            base = load_recipe(name)
            fixed = entry.changes | reach | cards | {"sampling": preferences.aim.sampling}
            image = image_for(with_changes(base, fixed), room)
            situation = situation_of(with_changes(base, fixed | image.changes), room, models)
            for found in candidates(situation, quants, preferences):
                changes = _differing(base, fixed | image.changes | found.sizing.changes)
                fitting.add(entry.title)
                yield RankedModel(entry, name, found, changes, (*found.sizing.reasons, *image.reasons))


def _arrangements(entry: Entry, gpus: Sequence[Gpu]) -> Iterator[tuple[str, dict[str, Any]]]:
    """All cards in turn, two alike side by side, or the largest alone: a slow card can cost more than it brings."""
    yield entry.recipe_for(gpus), {}
    if len(gpus) > 1:
        largest = max(gpus, key=_free)
        yield entry.recipe_for([largest]), {"container": {"gpus": str(largest.index)}}
    has_cuda = gpus[0].maker in (DEFAULT_MAKER, "")  # the reports of cards that share every layer are from CUDA
    if entry.pair and has_cuda and len(gpus) == 2 and len({(gpu.name, gpu.memory_total) for gpu in gpus}) == 1:
        yield entry.pair, {}


def _differing(base: Recipe, changes: dict[str, Any]) -> dict[str, Any]:
    if "flags" in changes:
        flags = {name: value for name, value in changes["flags"].items() if base.flags.get(name) != value}
        changes = changes | {"flags": flags or base.flags}
    is_other_model = changes.get("model", base.model) != base.model  # which clears the inherited file
    kept = {"model_file"} if is_other_model else set()
    return {key: value for key, value in changes.items() if key in kept or value != getattr(base, key)}


def _shown(options: list[RankedModel]) -> list[RankedModel]:
    """The best of each model, and the winner's next quant."""
    ranked = sorted(options, key=lambda option: -option.score)
    best_of = {option.entry.title: option for option in reversed(ranked)}
    winner, bits = ranked[0], ranked[0].candidate.bits
    further = [o for o in ranked if o.entry is winner.entry and abs(o.candidate.bits - bits) > _OTHER_QUANT]
    return sorted([*best_of.values(), *further[:1]], key=ranked.index)


def _row(option: RankedModel, is_chosen: bool) -> list[str]:
    found = option.candidate
    return [
        "*" if is_chosen else "",
        option.entry.title,
        found.quant,
        f"#{option.rank}, {found.bits:.1f} bits",
        f"{found.context:,}",
        f"{found.speed.low:.0f} to {found.speed.high:.0f}" if found.speed else "unknown",
        f"{found.download / 1e9:.1f} GB",
    ]
