"""Makes a llama.cpp recipe suit a host: a first recipe for any GGUF, and what goes where."""

from collections.abc import Iterator
from dataclasses import replace

from qwenstack.engines.backends import official_image
from qwenstack.engines.known_models import is_known
from qwenstack.engines.llamacpp.launch import LONGEST_PASSAGE
from qwenstack.engines.llamacpp.memory.offloading import (
    LARGE_UBATCH,
    TABLE_ON_DISK,
    for_experts_in_ram,
    unmapped,
    with_split,
)
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, DEFAULT_UBATCH, LlamaSettings
from qwenstack.engines.llamacpp.speed_rules import has_quick_ngrams
from qwenstack.engines.moves import USEFUL_CONTEXT
from qwenstack.engines.plan import Situation
from qwenstack.engines.preferences import Preferences, Sizing
from qwenstack.engines.values import Fields
from qwenstack.facts.host import Host, gib
from qwenstack.facts.models.entries import listed_projector
from qwenstack.recipe.drafting import drafts_of
from qwenstack.search import first_true

_Q8_BLOCK = 32
_MOST_THREADS_BEYOND_CORES = 12
_MOST_SLOTS = 4
"""With 8, one report has a third more in all, and failed requests once agents filled the shared cache."""
_RAM_SAVINGS: tuple[Fields, ...] = (
    {},
    {"prompt_cache_mib": 4096},
    {"prompt_cache_mib": 2048, "flags": {"ctx-checkpoints": "8"}},
    {"prompt_cache_mib": 512, "flags": {"ctx-checkpoints": "4"}},
)


def starter(situation: Situation[LlamaSettings], preferences: Preferences) -> Fields:
    """Tool calls and reasoning need no flags: the server takes its parsers from the file's chat template."""
    fields: Fields = {"image": _image(situation), "port": 8080, "parallel": 1, "flags": {"metrics": True}}
    if situation.recipe.served_task != "chat":
        longest = situation.model.shape.context if situation.model else LONGEST_PASSAGE
        return fields | {"context": min(longest, LONGEST_PASSAGE), "prompt_cache_mib": 0}
    if situation.recipe.family.names:
        fields["sampling"] = preferences.aim.scored_by
    if situation.model is None:
        # The server's own fitting is the only one that knows this architecture.
        return fields | {"context": USEFUL_CONTEXT if situation.recipe.uses_gpu else USEFUL_CONTEXT // 4}
    shape = situation.model.shape
    if situation.recipe.uses_gpu and not (shape.key_size % _Q8_BLOCK or shape.value_size % _Q8_BLOCK):
        fields |= {"flash_attention": "on", "cache_type_k": "q8_0", "cache_type_v": "q8_0"}
    return fields


def _image(situation: Situation[LlamaSettings]) -> str | None:
    recipe = situation.recipe
    if not recipe.uses_gpu:
        return official_image(recipe.engine, "cpu")
    is_spark = any(gpu.is_gb10 for gpu in situation.gpus)
    return official_image(recipe.engine, "spark" if is_spark else recipe.gpu_backend.name)


def sized(situation: Situation[LlamaSettings], preferences: Preferences) -> Sizing | None:
    changes: Fields = {}
    if situation.recipe.uses_gpu:
        changes = {"gpu_layers": ALL_LAYERS, "flags": {"fit": "off"}}
    if situation.model and situation.model.table_bytes and "lazy-mode" not in situation.recipe.flags:
        changes = _merged(changes, TABLE_ON_DISK)
    if preferences.aim.requests > 1:
        changes = _merged(
            changes, {"parallel": min(preferences.aim.requests, _MOST_SLOTS), "flags": {"kv-unified": True}}
        )
    for cache in _expert_caches(situation):
        start = preferences.allowed(_merged(changes, cache))
        if (placement := _placement(_with(situation, start), preferences)) is None:
            continue
        start = _merged(start | placement, {} if placement.get("cpu_experts") else _expert_caches(situation)[-1])
        for saving in _RAM_SAVINGS:
            tried = preferences.allowed(_merged(start, saving))
            if (then := _with(situation, tried)).fits:
                spills = bool(then.recipe.cpu_experts) or then.recipe.gpu_layers not in (None, ALL_LAYERS)
                tried |= preferences.allowed(_ngram_drafts(then, preferences, spills=spills))
                vision = _vision(then, preferences)
                return Sizing(_merged(tried, vision.changes), (*_explained(then, saving), *vision.reasons), spills)
    return None


def _vision(situation: Situation[LlamaSettings], preferences: Preferences) -> Sizing:
    """Turns images on if the projector fits beside all else, on the GPU or else in RAM."""
    # Whether llama.cpp reads images rightly for the models with an n-gram table is disputed.
    if preferences.held & {"vision", "projector"} or not situation.model or situation.model.table_bytes:
        return Sizing()
    on: Fields = {"vision": True}
    # A listed model is picked with no call to the Hub, so its projector must be a listed one too.
    if is_known(situation.recipe) and not is_known(situation.recipe.model_copy(update=on)):
        if not (borrowed := listed_projector(situation.recipe.model)):
            return Sizing()
        on["projector"] = borrowed
    ways: dict[str, Fields] = {
        "It takes images.": on,
        "It takes images, which the CPU encodes.": on | {"flags": {"mmproj-offload": False}},
    }
    for reason, changes in ways.items():
        seeing = _with(situation, changes)
        if seeing.model and seeing.model.projector_bytes and seeing.fits and not _is_tighter(seeing, situation):
            return Sizing(changes, (reason,))
    return Sizing()


def _is_tighter(after: Situation[LlamaSettings], before: Situation[LlamaSettings]) -> bool:
    """A card that is tight already is no reason against a change that takes nothing from it."""
    assert after.plan and before.plan
    used = [sum(device.usage.total for device in plan.devices if device.is_gpu) for plan in (after.plan, before.plan)]
    return after.plan.is_tight and used[0] > used[1]


def _ngram_drafts(situation: Situation[LlamaSettings], preferences: Preferences, *, spills: bool) -> Fields:
    """Turns them on for coding, where files are rewritten, and off where checking a long draft is slow."""
    drafts = drafts_of(situation.recipe)
    can_pay = situation.recipe.uses_gpu and not spills and preferences.aim.requests == 1
    wanted = can_pay and (drafts.ngram or (preferences.aim.name == "coding" and has_quick_ngrams(situation.settings)))
    return {} if wanted == drafts.ngram else {"drafting": replace(drafts, ngram=wanted).methods or ["none"]}


def _expert_caches(situation: Situation[LlamaSettings]) -> list[Fields]:
    """The recipe's cache pushes more experts into RAM, so it is given up where that is short."""
    return [{}, {"flags": {"moe-cache-mib": None}}] if situation.settings.expert_cache_mib else [{}]


def _placement(situation: Situation[LlamaSettings], preferences: Preferences) -> Fields | None:
    """The least in RAM, and the split, with which the GPUs suffice."""
    if not situation.recipe.uses_gpu or situation.model is None:
        return {}
    shape, takes_layers = situation.model.shape, len(situation.gpus) > 1 and situation.settings.split_mode == "layer"
    # Moving experts would end drafting, and the form without drafting is tried by itself.
    drafts = situation.settings.draft_tokens and "speculative_tokens" not in preferences.held
    movable = shape.layers if shape.experts and preferences.may_spill and not drafts else 0

    def placed(steps: int) -> Fields:
        """Each step moves one layer's experts, the next gives up the large pass, and each after that a layer."""
        experts, spilt = min(steps, movable), max(steps - movable - 1, 0)
        where = {"cpu_experts": experts, "gpu_layers": shape.layers + 1 - spilt if spilt else ALL_LAYERS}
        where |= {key: getattr(situation.recipe, key) or 0 for key in where.keys() & preferences.held}
        companions: Fields = {"ubatch_size": DEFAULT_UBATCH}
        if where["cpu_experts"] and steps <= movable:
            companions = for_experts_in_ram(situation)
        elif where["cpu_experts"] or where["gpu_layers"] <= shape.layers or situation.host.shares_ram:
            companions |= unmapped(situation.settings)
        companions = preferences.allowed(companions)
        changes = with_split(situation.with_fields(**companions), **where) if takes_layers else where
        threads = _threads(situation.host, bool(preferences.desktop)) if steps else None
        return preferences.allowed(changes | companions | {"cpu_experts": experts or None, "threads": threads})

    def gpus_suffice(steps: int) -> bool:
        return _fits_the_gpus(situation.with_fields(**placed(steps)))

    if gpus_suffice(0):
        return _with_faster_prompts(situation, placed(0))
    most = movable + 1 if movable else 0
    if situation.settings.expert_cache_mib:  # the cache is given up before the large pass or a layer is
        most = movable
    elif preferences.at_any_speed and (movable or not shape.experts):
        most = movable + shape.layers
    steps = None if situation.host.shares_ram else first_true(range(1, most + 1), gpus_suffice)
    return None if steps is None else placed(steps)


def _with_faster_prompts(situation: Situation[LlamaSettings], placement: Fields) -> Fields:
    """Each expert sees few of a pass's tokens, so a large pass pays even with all of them on the card."""
    has_experts = situation.model is not None and situation.model.shape.experts
    is_one_card = len(situation.gpus) == 1 and not situation.host.shares_ram
    if not (has_experts and is_one_card and placement.get("ubatch_size") == DEFAULT_UBATCH):
        return placement
    faster = placement | {"ubatch_size": LARGE_UBATCH}
    return faster if _fits_the_gpus(situation.with_fields(**faster)) else placement


def _fits_the_gpus(situation: Situation[LlamaSettings]) -> bool:
    plan = situation.plan
    return plan is not None and not any(device.shortfall for device in plan.devices if device.is_gpu)


def _threads(host: Host, has_desktop: bool) -> int | None:
    if not host.threads:
        return None
    useful = min(host.threads, max(host.cores or 0, _MOST_THREADS_BEYOND_CORES))
    return max(min(useful, host.threads - (2 if has_desktop else 0)), 1)


def _merged(base: Fields, changes: Fields) -> Fields:
    flags = base.get("flags", {}) | changes.get("flags", {})
    return base | changes | ({"flags": flags} if flags else {})


def _with(situation: Situation[LlamaSettings], changes: Fields) -> Situation[LlamaSettings]:
    return situation.with_fields(**_merged({"flags": situation.recipe.flags}, changes))


def _explained(situation: Situation[LlamaSettings], saving: Fields) -> Iterator[str]:
    recipe = situation.recipe
    if recipe.uses_gpu and recipe.gpu_layers not in (None, ALL_LAYERS):
        yield f"Only {recipe.gpu_layers} layers run on the GPU, which is much slower than all."
    elif recipe.cpu_experts:
        cached = ", and the GPU caches the most used" if situation.settings.expert_cache_mib else ""
        yield f"The experts of {recipe.cpu_experts} layers stay in RAM{cached}."
    elif recipe.uses_gpu:
        yield "The whole model is on the GPU."
    if situation.model and situation.model.table_bytes and situation.settings.lazy_mode == "on":
        yield f"Its n-gram table of {gib(situation.model.table_bytes)} stays on disk, which should be a fast SSD."
    if recipe.tensor_split and situation.settings.split_mode == "layer":
        yield f"The cards take {' and '.join(f'{share:g}' for share in recipe.tensor_split)} layers (unmeasured)."
    elif situation.settings.split_mode == "tensor":
        yield "The cards share every layer (unmeasured)."
    if saving:
        yield f"RAM is short, so the prompt cache is held to {recipe.prompt_cache_mib} MiB."
