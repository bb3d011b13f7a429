"""A command line as vLLM understands it, with the server's defaults filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from qwenstack.engines import values
from qwenstack.engines.argv import Flags, json_object
from qwenstack.engines.values import Version, number_flag, version_number
from qwenstack.facts.host import GIB, Gpu

OFFICIAL_IMAGE = "vllm/vllm-openai"
DEFAULT_BATCH = 8192
DEFAULT_MEMORY_SHARE = 0.92
CPU_CACHE_VARIABLE = "VLLM_CPU_KVCACHE_SPACE"
_LARGE_CARD, _SMALL_CARD_BATCH = 70 * GIB, 2048
_DEFAULT_BLOCK_TOKENS = 16


@dataclass(frozen=True, kw_only=True)
class VllmSettings(values.Settings):
    fits_context: bool
    """Whether vLLM shortens the context to what its cache holds."""
    batch: int
    has_default_batch: bool
    draft_method: str | None
    is_eager: bool

    memory_share: float
    cache_type: str
    caches_prefixes: bool
    pool_bytes: int | None
    """A stated size of the cache, which takes the share's place."""
    cpu_pool_bytes: int | None
    block_tokens: int
    state_value_bytes: int

    tensor_parallel: int
    stages: int
    nodes: int

    keeps_table_on_disk: bool
    """Whether an n-gram table is read from the checkpoint's files as it is needed."""
    is_text_only: bool
    quantization: str
    dtype: str
    replaces_config: bool
    """Whether something stands in for the checkpoint's own config.json."""
    calls_tools: bool
    tool_parser: str | None
    presence_penalty: object
    old_attention_variable: str | None

    def on_cards(self, gpus: Sequence[Gpu]) -> Self:
        """With the batch that vLLM settles on once it has seen the cards."""
        is_small = any(gpu.memory_total and gpu.memory_total < _LARGE_CARD for gpu in gpus)
        return replace(self, batch=_SMALL_CARD_BATCH) if self.has_default_batch and is_small else self

    def is_before(self, *release: int) -> bool:
        return version_number(self.version.label) < release


def read_count(value: object) -> int | None:
    """A number on vLLM's own command line, where a small suffix is decimal and a capital one binary."""
    found = re.fullmatch(r"(\d{1,15})|(\d{1,15}(?:\.\d+)?)([kmgKMG])", str(value))
    if not found or found[1]:
        return int(found[1]) if found else None
    return int(float(found[2]) * (1024 if found[3].isupper() else 1000) ** " kmg".index(found[3].lower()))


def json_flag(flags: Flags, name: str) -> dict[str, Any]:
    return json_object(name, flags.get(name, "{}"))


def resolve(flags: Flags, env: Mapping[str, str], version: Version) -> VllmSettings:
    flags = {name: value for name, value in flags.items() if value is not None}
    speculation = json_flag(flags, "speculative-config")
    tensor, stages, copies = (number_flag(flags, f"{way}-parallel-size") or 1 for way in ("tensor", "pipeline", "data"))
    pool_bytes = read_count(flags.get("kv-cache-memory-bytes"))
    return VllmSettings(
        version=version,
        request_context=read_count(flags.get("max-model-len")),
        extends_context=bool({"rope-scaling", "hf-overrides", "VLLM_ALLOW_LONG_MAX_MODEL_LEN"} & {*flags, *env}),
        fits_context=flags.get("max-model-len") in ("auto", "-1"),
        parallel=number_flag(flags, "max-num-seqs"),
        batch=read_count(flags.get("max-num-batched-tokens")) or DEFAULT_BATCH,
        has_default_batch="max-num-batched-tokens" not in flags,
        draft_tokens=number_flag(speculation, "num_speculative_tokens") or 0,
        draft_method=speculation.get("method"),
        is_eager=bool(flags.get("enforce-eager")),
        memory_share=float(flags.get("gpu-memory-utilization", DEFAULT_MEMORY_SHARE)),
        cache_type=flags.get("kv-cache-dtype", "auto"),
        caches_prefixes=bool(flags.get("enable-prefix-caching")),
        pool_bytes=pool_bytes,
        cpu_pool_bytes=(read_count(env.get(CPU_CACHE_VARIABLE)) or 0) * GIB or pool_bytes,
        block_tokens=number_flag(flags, "block-size") or _DEFAULT_BLOCK_TOKENS,
        state_value_bytes=2 if "16" in str(flags.get("mamba-ssm-cache-dtype")) else 4,
        gpus_needed=tensor * stages * copies,
        tensor_parallel=tensor,
        stages=stages,
        nodes=number_flag(flags, "nnodes") or 1,
        keeps_table_on_disk=bool(json_flag(flags, "engram-config").get("disk_offload")),
        is_text_only=bool(flags.get("language-model-only")),
        quantization=flags.get("quantization", "auto").lower(),
        dtype=str(flags.get("dtype", "auto")).lower(),
        replaces_config=bool({"hf-overrides", "hf-config-path", "config-format"} & flags.keys()),
        calls_tools=bool(flags.get("enable-auto-tool-choice")),
        tool_parser=flags.get("tool-call-parser"),
        presence_penalty=json_flag(flags, "override-generation-config").get("presence_penalty"),
        old_attention_variable=env.get("VLLM_ATTENTION_BACKEND"),
    )
