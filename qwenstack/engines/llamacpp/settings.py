"""A command line as llama-server understands it, with the server's defaults filled in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from qwenstack.engines import values
from qwenstack.engines.argv import Flags
from qwenstack.engines.llamacpp.versions import Fork, build_number, forks
from qwenstack.engines.values import Version, list_flag, number_flag, number_or
from qwenstack.facts.host import MIB
from qwenstack.facts.models.shape import Shape

ALL_LAYERS = 999
CONTEXT_STEP = 256
DEFAULT_UBATCH = 512
DEFAULT_FIT_CONTEXT = 4096
_DEFAULT_FIT_TARGET_MIB = 1024
_AUTOMATIC_SLOTS = 4
_FIRST_LEAN_BUILD = 9489
_LAST_WITH_ONE_CACHE_TYPE = 9222
"""The last build seen to store the prediction layer's cache like the main one."""
_OFF = {"off", "false", "0", "disabled"}
_UNCOUNTED = {"lora": "the LoRA adapter"}


@dataclass(frozen=True, kw_only=True)
class LlamaSettings(values.Settings):
    fork: Fork | None
    is_lean: bool
    """From b9489 the server reserves logits for a few tokens only, and its attention mask is 16-bit."""

    context: int
    """The whole cache, which `streams` divides. 0 leaves it to the model."""
    parallel: int
    streams: int
    batch: int
    ubatch: int
    flash_attention: bool
    cache_types: tuple[str, str]
    upgrades_keys: bool
    adaptive_mode: str | None
    """This and the one before are the TurboQuant fork's ways of storing some layers more exactly than asked."""

    draft_cache_types: tuple[str, str]
    draft_ubatch: int | None
    has_draft_model: bool

    gpu_layers: int | None
    cpu_experts: int
    expert_cache_mib: int
    """GPU memory for the most used of the experts that stay in RAM."""
    cpu_feed_forward: int
    tensor_overrides: tuple[str, ...]
    tensor_split: tuple[float, ...]
    split_mode: str
    main_gpu: int
    devices: tuple[str, ...]
    offloads_cache: bool
    offloads_operations: bool
    offloads_projector: bool
    load_mode: str
    lazy_mode: str
    """Whether an n-gram table is read from the disk as it is needed: on, off or auto."""
    sleeps: bool

    fit: bool
    """Whether --fit is on, as it is by default. What it then does, `sizes_context` and `places_weights` say."""
    mentions_fit: bool
    """Whether the command line speaks of the fitting, so that its author expects it to work."""
    sizes_context: bool
    fit_context: int | None
    """The shortest context that the fitting may choose."""
    fit_target_mib: tuple[int, ...]

    caches_prefixes: bool
    prompt_cache_mib: int
    prompt_cache_is_unlimited: bool
    checkpoints: int
    checkpoint_step: int
    uncounted: tuple[str, ...]
    """What takes memory that the estimate does not count."""

    def places_weights(self, *, several_gpus: bool = True) -> bool:
        """Whether llama.cpp's own fitting moves weights into RAM. Any placement by hand turns that off."""
        moved = self.gpu_layers is not None or self.cpu_experts or self.cpu_feed_forward or self.tensor_overrides
        split = any(self.tensor_split) or self.split_mode == "row"
        return self.fit and not moved and self.split_mode != "tensor" and not (several_gpus and split)

    def fit_targets(self, count: int) -> list[int]:
        """The bytes that the fitting leaves free on each device. One value serves them all."""
        given = self.fit_target_mib
        rest = given[0] if len(given) == 1 else _DEFAULT_FIT_TARGET_MIB
        return [mebibytes * MIB for mebibytes in [*given, *[rest] * count][:count]]

    def for_model(self, shape: Shape) -> Self:
        """With what the server settles once it has read the model."""
        context = self.context or shape.context * (self.streams if self.sizes_context else 1)
        drafts = self.draft_tokens if shape.draft_layers or self.has_draft_model else 0
        return replace(self, context=context, ubatch=min(self.ubatch, self.batch, context), draft_tokens=drafts)

    @property
    def loads_prediction_layer(self) -> bool:
        return bool(self.draft_tokens) and not self.has_draft_model

    @property
    def sequence_context(self) -> int:
        return _padded(max(_padded(self.context) // self.streams, 1))

    @property
    def cells(self) -> int:
        return self.sequence_context * self.streams


def is_on(value: object) -> bool:
    return str(value).lower() not in _OFF


def resolve(flags: Flags, env: Mapping[str, str], version: Version) -> LlamaSettings:
    flags = {name: value for name, value in flags.items() if value is not None}
    slots, asked = number_flag(flags, "parallel"), number_or(flags, "ctx-size", 0)
    streams = 1 if flags.get("kv-unified") else slots or 1
    split = tuple(map(float, re.findall(r"\d+\.?\d*(?:e[+-]\d+)?", str(flags.get("tensor-split", "")))))
    build, fit, mode = build_number(version), is_on(flags.get("fit")), flags.get("split-mode", "layer")
    draft = "" if build and build <= _LAST_WITH_ONE_CACHE_TYPE else "-draft"
    return LlamaSettings(
        version=version,
        fork=forks().get(version.label),
        is_lean=build is None or build >= _FIRST_LEAN_BUILD,
        request_context=asked // streams if asked else None,
        extends_context=bool({"rope-scaling", "rope-scale", "rope-freq-scale"} & flags.keys()),
        context=asked or number_or(flags, "kv-unified-per-slot", 0) * (slots or _AUTOMATIC_SLOTS),
        parallel=slots or _AUTOMATIC_SLOTS,
        streams=streams,
        draft_tokens=number_or(flags, "spec-draft-n-max", 3) if "draft-" in str(flags.get("spec-type")) else 0,
        draft_cache_types=(flags.get(f"cache-type-k{draft}", "f16"), flags.get(f"cache-type-v{draft}", "f16")),
        draft_ubatch=number_flag(flags, "spec-draft-n-ubatch"),
        has_draft_model=bool({"model-draft", "hf-repo-draft"} & flags.keys()),
        batch=number_flag(flags, "batch-size") or 2048,
        ubatch=number_flag(flags, "ubatch-size") or DEFAULT_UBATCH,
        flash_attention=is_on(flags.get("flash-attn")),
        cache_types=(flags.get("cache-type-k", "f16"), flags.get("cache-type-v", "f16")),
        upgrades_keys=not env.get("TURBO_AUTO_ASYMMETRIC", "").startswith("0"),
        adaptive_mode=env.get("TURBO_LAYER_ADAPTIVE"),
        gpus_needed=len(split) or 1,
        gpu_layers=ALL_LAYERS if flags.get("n-gpu-layers") == "all" else number_flag(flags, "n-gpu-layers"),
        cpu_experts=ALL_LAYERS if flags.get("cpu-moe") else number_or(flags, "n-cpu-moe", 0),
        expert_cache_mib=number_or(flags, "moe-cache-mib", 0),
        cpu_feed_forward=number_or(flags, "n-cpu-ffn", 0),
        tensor_overrides=list_flag(flags, "override-tensor"),
        tensor_split=split,
        split_mode=mode,
        main_gpu=number_or(flags, "main-gpu", 0),
        devices=list_flag(flags, "device"),
        offloads_cache=flags.get("kv-offload") is not False,
        offloads_operations=flags.get("op-offload") is not False,
        offloads_projector=flags.get("mmproj-offload") is not False,
        load_mode=flags.get("load-mode", "auto"),
        lazy_mode=str(flags.get("lazy-mode", "auto")),
        sleeps=bool(number_flag(flags, "sleep-idle-seconds")),
        fit=fit,
        mentions_fit=bool({"fit", "fit-target", "fit-ctx"} & flags.keys()),
        sizes_context=fit and mode != "tensor" and not {"ctx-size", "kv-unified-per-slot"} & flags.keys(),
        fit_context=number_flag(flags, "fit-ctx"),
        fit_target_mib=tuple(map(int, re.findall(r"\d{1,9}", str(flags.get("fit-target", ""))))),
        caches_prefixes=flags.get("cache-prompt") is not False,
        prompt_cache_mib=number_or(flags, "cache-ram", 8192),
        prompt_cache_is_unlimited=flags.get("cache-ram") == "-1",
        checkpoints=number_or(flags, "ctx-checkpoints", 32),
        checkpoint_step=number_or(flags, "checkpoint-min-step", 8192),
        uncounted=tuple(what for flag, what in _UNCOUNTED.items() if flag in flags),
    )


def _padded(tokens: int) -> int:
    return tokens + -tokens % CONTEXT_STEP
