"""vLLM: `vllm serve`, which is the official image's entrypoint."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, ClassVar

from qwenstack.engines.argv import Flags, json_object, json_text
from qwenstack.engines.base import (
    CHAT_TEMPLATE,
    MODEL_FOLDER,
    Engine,
    Fields,
    Launch,
    ReadConfig,
    image_tag,
    keep_as_flag,
)
from qwenstack.engines.gguf_names import is_gguf
from qwenstack.engines.sampling import PRESETS
from qwenstack.engines.vllm_quantization import forced_method_findings
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Mount, Recipe

# Written out because 0.35 takes all memory when it is not told.
DEFAULT_MEMORY_SHARE = 0.92
# Without a GPU the share is of the RAM, and vLLM refuses to start unless that much is free.
_DEFAULT_RAM_SHARE = 0.5
_CACHES_HYBRID_PREFIXES = (0, 28)
_NATIVE_BFLOAT16_AWQ = (0, 35)
_HONOURS_PRESENCE_PENALTY = (0, 35)
# A hybrid model's cache block grows to hold its recurrent state: 2096 to 2160 tokens with an 8-bit cache.
_SMALLEST_BATCH_WITH_PREFIX_CACHING = 2096
_MTP_NAMES = {"mtp", "qwen3_next_mtp", "qwen3_5_mtp"}


def version_number(label: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d{1,9}", label)[:3])


def read_count(value: object) -> int | None:
    """A number on vLLM's own command line, where a small suffix is decimal and a capital one binary."""
    found = re.fullmatch(r"(\d{1,15})|(\d{1,15}(?:\.\d+)?)([kmgKMG])", str(value))
    if not found or found[1]:
        return int(found[1]) if found else None
    return int(float(found[2]) * (1024 if found[3].isupper() else 1000) ** " kmg".index(found[3].lower()))


class Vllm(Engine):
    name = "vllm"
    title = "vLLM"
    port = 8000
    key_variable = "VLLM_API_KEY"
    official_image = "vllm/vllm-openai"
    argparse = True
    settings: ClassVar[Mapping[str, str]] = {
        "revision": "revision",
        "context": "max-model-len",
        "memory_share": "gpu-memory-utilization",
        "kv_cache_type": "kv-cache-dtype",
        "parallel": "max-num-seqs",
        "batch_size": "max-num-batched-tokens",
        "prefix_caching": "enable-prefix-caching",
        "language_only": "language-model-only",
        "quantization": "quantization",
    }
    last_words = "EngineCore encountered a fatal error"
    phases: ClassVar[Mapping[str, str]] = {
        "loading": r"Loading \w+ checkpoint shards|Loading weights took|Time spent downloading weights",
        "compiling": r"Dynamo bytecode transform|Compiling a graph|Capturing CUDA graphs",
    }
    caches: ClassVar[Mapping[str, str]] = {
        "/root/.cache/vllm": "Compiled graphs. These caches are kept per image, so that a restart compiles nothing.",
        "/root/.cache/flashinfer": "FlashInfer's kernels.",
        "/root/.triton": "Triton's kernels.",
        "/root/.nv": "What the driver compiles for a GPU that the image has no machine code for.",
    }

    def version_in(self, image: str) -> str | None:
        match = re.match(r"v(\d+\.\d+(?:\.\d+)?)|(0\.\d+(?:\.\d+)?)", image_tag(image))
        return (match[1] or match[2]) if match else None

    def snapshot_for(self, label: str) -> str | None:
        if not re.match(r"v?\d+\.\d+", label):
            return None
        older = [known for known in self.catalog.versions if version_number(known)[:2] <= version_number(label)[:2]]
        return older[-1] if older else self.catalog.versions[0]

    def fold_special(self, flags: Flags, fields: Fields) -> None:
        keep_as_flag(flags, fields, "context", "max-model-len", r"auto|-1")
        for name in ("max-model-len", "max-num-batched-tokens"):
            if count := read_count(flags.get(name)):
                flags[name] = str(count)
        if "served-model-name" in flags:
            names = flags.pop("served-model-name")
            fields["served_names"] = [names] if isinstance(names, str) else names
        if flags.get("speculative-config") is not None:
            config = json_object("speculative-config", flags["speculative-config"])
            if "num_speculative_tokens" in config:
                fields["speculative_tokens"] = config.pop("num_speculative_tokens")
            if str(config.get("method")) in _MTP_NAMES:
                config["method"] = "mtp"
            is_plain = config in ({}, {"method": "mtp"}) and "speculative_tokens" in fields
            flags["speculative-config"] = None if is_plain else json_text(config)
        elif "speculative-config" in flags:
            fields["speculative_tokens"] = None
        if flags.get("default-chat-template-kwargs") is not None:
            arguments = json_object("default-chat-template-kwargs", flags["default-chat-template-kwargs"])
            if "enable_thinking" in arguments:
                fields["thinking"] = arguments.pop("enable_thinking")
            flags["default-chat-template-kwargs"] = json_text(arguments) if arguments else None
        if flags.get("override-generation-config") is not None:
            json_object("override-generation-config", flags["override-generation-config"])

    def launch(self, recipe: Recipe) -> Launch:
        model, mounts = recipe.model, self.shared_mounts(recipe)
        if recipe.model_is_local:
            model = f"{MODEL_FOLDER}/{PurePosixPath(recipe.model).name}"
            mounts.insert(0, Mount(source=recipe.model, target=model))
        # Cluster nodes are on the host's network, where no published port narrows the address.
        host, port = (recipe.bind, recipe.port) if recipe.cluster else ("0.0.0.0", self.port)
        flags: Flags = {"served-model-name": recipe.served_names or [recipe.name], "host": host, "port": str(port)}
        flags |= self.setting_flags(recipe) | {
            "gpu-memory-utilization": str(memory_share(recipe)),
            "enable-prefix-caching": caches_prefixes(recipe),
            # Otherwise no reply says how many of its prompt's tokens came from the cache.
            "enable-prompt-tokens-details": True,
            "quantization": None if recipe.quantization == "auto" else recipe.quantization,
            "dtype": "float16" if recipe.quantization == "awq" else None,
            "chat-template": CHAT_TEMPLATE if recipe.chat_template else None,
        }
        flags |= _cluster_flags(recipe) | recipe.flags | _json_flags(recipe)
        argv = [model, *self.syntax.write(flags, self.version(recipe).snapshot), *recipe.extra_args]
        address = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        probe = f"import urllib.request; urllib.request.urlopen('http://{address}:{port}/health', timeout=5)"
        env = {"VLLM_NO_USAGE_STATS": "1"} | _cluster_env(recipe) | recipe.env
        return Launch(argv, env, port, mounts, [] if flags.get("headless") else ["python3", "-c", probe])

    def checkpoint_rules(self, recipe: Recipe, read: ReadConfig) -> Iterator[Finding]:
        return forced_method_findings(recipe, self.version(recipe), read)

    def rules(self, recipe: Recipe) -> Iterator[Finding]:
        version = self.version(recipe)
        if is_gguf(recipe.model) or re.search(r"[-_]gguf($|:)", recipe.model, re.IGNORECASE):
            yield Finding(
                "error",
                f"{recipe.model} is a GGUF, and vLLM cannot load this family's GGUFs.",
                "Use a safetensors checkpoint (FP8, AWQ, NVFP4), or a llama.cpp recipe such as desktop-16gb.",
                code="gguf-on-vllm",
            )
        dtype = str(recipe.flags.get("dtype", "float16")).lower()
        if (
            recipe.quantization == "awq"
            and dtype in {"bfloat16", "auto"}
            and version_number(version.label) < _NATIVE_BFLOAT16_AWQ
        ):
            yield Finding(
                "error" if version.certain and dtype == "bfloat16" else "warning",
                f"--quantization awq computes in float16 only, and refuses bfloat16 (--dtype is {dtype}).",
                "Use --dtype float16, or let vLLM detect both: --set quantization=auto",
                code="awq-dtype",
            )
        if recipe.prefix_caching and _speculation(recipe).get("method") == "mtp":
            yield Finding(
                "warning",
                "Multi-token prediction with prefix caching is reported to corrupt long tool-calling conversations.",
                "For agents: --set speculative_tokens=0. For one-shot chat: --set prefix_caching=false.",
                code="mtp-with-prefix-caching",
            )
        if caches_prefixes(recipe) and recipe.batch_size and recipe.batch_size < _SMALLEST_BATCH_WITH_PREFIX_CACHING:
            yield Finding(
                "warning",
                f"With prefix caching, a hybrid model's cache block can exceed a batch of {recipe.batch_size} tokens.",
                "--set batch_size=4096",
                code="batched-tokens-below-block-size",
            )
        if str(recipe.kv_cache_type).startswith("turboquant") and version.snapshot == "0.20.0":
            yield Finding(
                "warning",
                f"vLLM {version.label} refuses turboquant caches for hybrid models such as Qwen3.6.",
                "Use v0.22.1 or later, or --set kv_cache_type=fp8.",
                code="turboquant-hybrid",
            )
        if recipe.flags.get("tool-call-parser") == "hermes":
            yield Finding(
                "warning",
                "The hermes tool parser cannot read Qwen3.6's tool calls.",
                "-- --tool-call-parser qwen3_coder",
                code="tool-parser",
            )
        if recipe.flags.get("enable-auto-tool-choice") and "tool-call-parser" not in recipe.flags:
            yield Finding(
                "error",
                "--enable-auto-tool-choice needs a --tool-call-parser.",
                "-- --tool-call-parser qwen3_coder",
                code="tool-parser-missing",
            )
        if (
            PRESETS[recipe.sampling].get("presence_penalty")
            and version_number(version.label) < _HONOURS_PRESENCE_PENALTY
        ):
            yield Finding(
                "warning",
                f"vLLM {version.label} may ignore the preset's presence penalty as a server default.",
                "Send presence_penalty with each request.",
                code="presence-penalty-ignored",
            )
        if "VLLM_ATTENTION_BACKEND" in recipe.env:
            yield Finding(
                "warning",
                "vLLM no longer reads VLLM_ATTENTION_BACKEND.",
                f"-- --attention-backend {recipe.env['VLLM_ATTENTION_BACKEND']}",
                code="removed-variable",
            )


def memory_share(recipe: Recipe) -> float:
    return recipe.memory_share or (DEFAULT_MEMORY_SHARE if recipe.uses_gpu else _DEFAULT_RAM_SHARE)


def caches_prefixes(recipe: Recipe) -> bool:
    """Unset, it is that version's default for a hybrid model, except beside speculation, which it can corrupt."""
    if recipe.prefix_caching is not None:
        return recipe.prefix_caching
    return version_number(ENGINE.version(recipe).label) >= _CACHES_HYBRID_PREFIXES and not _speculation(recipe)


def _given_json(recipe: Recipe, flag: str) -> dict[str, Any]:
    return json_object(flag, recipe.flags.get(flag, "{}"))


def _speculation(recipe: Recipe) -> dict[str, Any]:
    config = _given_json(recipe, "speculative-config")
    if recipe.speculative_tokens is None:
        return config
    if recipe.speculative_tokens == 0:
        return {}
    method = {} if "model" in config else {"method": "mtp"}
    return method | config | {"num_speculative_tokens": recipe.speculative_tokens}


def _json_flags(recipe: Recipe) -> Flags:
    """Flags whose JSON comes partly from a field and partly from the recipe's own flag."""
    thinking = {} if recipe.thinks is None else {"enable_thinking": recipe.thinks}
    contents = {
        "speculative-config": _speculation(recipe),
        "default-chat-template-kwargs": thinking | _given_json(recipe, "default-chat-template-kwargs"),
        "override-generation-config": PRESETS[recipe.sampling] | _given_json(recipe, "override-generation-config"),
    }
    return {flag: json_text(content) if content else None for flag, content in contents.items()}


def _cluster_flags(recipe: Recipe) -> Flags:
    if not (cluster := recipe.cluster):
        return {}
    nodes = str(len(cluster.addresses))
    return {
        "tensor-parallel-size": nodes,
        "nnodes": nodes,
        "node-rank": str(cluster.node),
        "master-addr": cluster.addresses[0],
        "headless": cluster.node > 0,
    }


def _cluster_env(recipe: Recipe) -> dict[str, str]:
    if not (cluster := recipe.cluster):
        return {}
    link = ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "UCX_NET_DEVICES")
    return {"VLLM_HOST_IP": cluster.addresses[cluster.node]} | dict.fromkeys(link, cluster.interface)


ENGINE = Vllm()
