"""What a llama.cpp recipe can give up, from the cheapest to the dearest."""

from collections.abc import Iterator

from qwenstack.engines.llamacpp.memory.fitting import gpus_in_use
from qwenstack.engines.llamacpp.memory.offloading import TABLE_ON_DISK, for_experts_in_ram, unmapped, with_split
from qwenstack.engines.llamacpp.settings import ALL_LAYERS, DEFAULT_UBATCH, LlamaSettings
from qwenstack.engines.moves import Axis, Concession, no_speculation, shorter_context, smaller_quant, useful_context
from qwenstack.engines.plan import Situation
from qwenstack.facts.host import MIB

_Q8_BLOCK = 32


def _engine_places(situation: Situation[LlamaSettings]) -> bool:
    return situation.settings.places_weights(several_gpus=len(gpus_in_use(situation)) > 1)


def table_on_disk(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.model and situation.model.table_bytes and situation.settings.lazy_mode != "on":
        yield Concession(TABLE_ON_DISK, "The n-gram table stays on disk, which costs little on a fast SSD.")


def better_split(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if not _engine_places(situation) and (changes := with_split(situation)):
        layers = " and ".join(map(str, changes["tensor_split"]))
        what = "parts of every layer" if situation.settings.split_mode == "tensor" else "layers"
        yield Concession(changes, f"The cards take {layers} {what}, which costs next to nothing.")


def smaller_prompt_cache(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    for size in (size for size in (4096, 2048, 0) if size < situation.settings.prompt_cache_mib):
        state = f"shrinks to {size} MiB" if size else "is off"
        yield Concession(
            {"prompt_cache_mib": size}, f"The prompt cache {state}, so going back to an older chat is slower."
        )


def fewer_checkpoints(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.model and situation.model.shape.linear and situation.settings.checkpoints > 4:
        yield Concession(
            {"flags": {"ctx-checkpoints": 4}}, "Fewer checkpoints are kept, so editing an old turn is slower."
        )


def quantised_cache(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    settings, shape = situation.settings, situation.model.shape if situation.model else None
    if shape and (shape.key_size % _Q8_BLOCK or shape.value_size % _Q8_BLOCK):
        return
    types = zip(("cache_type_k", "cache_type_v"), settings.cache_types, strict=True)
    if wide := [key for key, kind in types if kind in ("f32", "f16", "bf16")]:
        changes = dict.fromkeys(wide, "q8_0") | ({} if settings.flash_attention else {"flash_attention": "on"})
        yield Concession(changes, "The KV cache is kept in 8 bits (q8_0), which costs a little precision.")


def smaller_passes(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.settings.ubatch > DEFAULT_UBATCH:
        yield _pass_of(DEFAULT_UBATCH)


def smallest_passes(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.settings.ubatch > 128:
        yield _pass_of(128)


def _pass_of(tokens: int) -> Concession:
    return Concession({"ubatch_size": tokens}, f"Prompts are read {tokens} tokens at a time, which is slower.")


def wider_margin(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.recipe.uses_gpu and _engine_places(situation):
        for more in (512, 1024, 2048, 4096):
            target = situation.settings.fit_targets(1)[0] // MIB + more
            changes = {"fit_target": target} | unmapped(situation.settings)
            yield Concession(changes, f"llama.cpp leaves {target} MiB free, so more weights stay in RAM.")


def _can_move_experts(situation: Situation[LlamaSettings]) -> bool:
    return bool(
        situation.recipe.uses_gpu
        and situation.model
        and situation.model.shape.experts
        and not _engine_places(situation)
    )


def no_speculation_beside_experts(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    """Moving experts ends drafting anyway, and that alone may be enough."""
    if _can_move_experts(situation):
        yield from no_speculation(situation)


def experts_in_ram(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.model and _can_move_experts(situation):
        companions = for_experts_in_ram(situation)
        prepared = situation.with_fields(**companions)
        drafting = " Drafting is off." if situation.settings.draft_tokens else ""
        for layers in range(situation.settings.cpu_experts + 1, situation.model.shape.layers + 1):
            which = f"{layers} layers" if layers > 1 else "one layer"
            cost = f"The experts of {which} stay in RAM, which is slower.{drafting}"
            yield Concession(with_split(prepared, cpu_experts=layers) | companions, cost)


def smaller_expert_cache(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if size := situation.settings.expert_cache_mib:
        yield Concession(
            {"flags": {"moe-cache-mib": size // 2}}, f"The expert cache shrinks to {size // 2} MiB: slower."
        )
        yield Concession({"flags": {"moe-cache-mib": None}}, "The expert cache is off, so generation is slower.")


def one_sequence(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.settings.parallel != 1:
        yield Concession({"parallel": 1}, "One request is served at a time.")


def layers_in_ram(situation: Situation[LlamaSettings]) -> Iterator[Concession]:
    if situation.recipe.uses_gpu and not _engine_places(situation):
        if situation.model is None:
            unplaced = {"gpu_layers": None, "cpu_experts": None, "tensor_split": None, "flags": {"fit": "on"}}
            yield Concession(unplaced, "llama.cpp's own fitting keeps what finds no room in RAM, which is slower.")
            return
        given = ALL_LAYERS if situation.settings.gpu_layers is None else situation.settings.gpu_layers
        for layers in reversed(range(2, min(given, situation.model.shape.layers + 1))):
            changes = with_split(situation, gpu_layers=layers) | unmapped(situation.settings)
            yield Concession(changes, f"Only {layers} layers run on the GPU: much slower.")


AXES: tuple[Axis[LlamaSettings], ...] = (
    table_on_disk,
    better_split,
    smaller_prompt_cache,
    fewer_checkpoints,
    quantised_cache,
    wider_margin,
    no_speculation_beside_experts,
    experts_in_ram,
    smaller_expert_cache,
    smaller_prompt_cache,  # again, as the experts may now crowd it
    fewer_checkpoints,
    smaller_passes,
    no_speculation,
    useful_context,
    one_sequence,
    smaller_quant,
    smallest_passes,
    shorter_context,
    layers_in_ram,
)
