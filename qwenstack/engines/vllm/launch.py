"""A recipe as the arguments of `vllm serve`, which is the official image's entrypoint."""

from pathlib import PurePosixPath

from qwenstack.engines.argv import Flags, Syntax, json_text
from qwenstack.engines.values import (
    MODEL_FOLDER,
    Launch,
    Version,
    field_flags,
    inline_template,
    shared_mounts,
    template_path,
    version_number,
)
from qwenstack.engines.vllm.drafting import drafter_mounts, speculation
from qwenstack.engines.vllm.settings import DEFAULT_MEMORY_SHARE, OFFICIAL_IMAGE, json_flag
from qwenstack.recipe.schema import Mount, Recipe

PORT = 8000
FIELDS = {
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
# Without a GPU the share is of the RAM, and vLLM refuses to start unless that much is free.
_DEFAULT_RAM_SHARE = 0.5
_CACHES_HYBRID_PREFIXES = (0, 28)


def server_flags(recipe: Recipe, version: Version) -> Flags:
    host, port = _address(recipe)
    flags: Flags = {"served-model-name": recipe.served_names or [recipe.name], "host": host, "port": str(port)}
    share = recipe.memory_share or (DEFAULT_MEMORY_SHARE if recipe.uses_gpu else _DEFAULT_RAM_SHARE)
    text_only = recipe.vision is False or recipe.language_only
    flags |= field_flags(recipe, FIELDS) | {
        # Written out because 0.35 takes all memory when it is not told.
        "gpu-memory-utilization": str(share),
        "enable-prefix-caching": _caches_prefixes(recipe, version),
        # Otherwise no reply says how many of its prompt's tokens came from the cache.
        "enable-prompt-tokens-details": True,
        # Otherwise a request can have it fetch any URL, also from the local network. Images still come as data: URLs.
        "language-model-only": text_only,
        "runner": None if recipe.served_task == "chat" else "pooling",
        "allowed-media-domains": None if text_only else "none.invalid",
        "quantization": None if recipe.quantization == "auto" else recipe.quantization,
        "dtype": "float16" if recipe.quantization == "awq" else None,
        "chat-template": template_path(recipe, inline_template(recipe)),
    }
    return flags | _cluster_flags(recipe) | recipe.flags | _json_flags(recipe)


def launch(recipe: Recipe, syntax: Syntax, version: Version) -> Launch:
    model, mounts = recipe.model, drafter_mounts(recipe) + shared_mounts(recipe)
    if recipe.model_is_local:
        model = f"{MODEL_FOLDER}/{PurePosixPath(recipe.model).name}"
        mounts.insert(0, Mount(source=recipe.model, target=model))
    flags, (_, port) = server_flags(recipe, version), _address(recipe)
    argv = [model, *syntax.write(flags, version.snapshot), *recipe.extra_args]
    probe = f'import urllib.request; urllib.request.urlopen("http://{local_address(recipe)}/health", timeout=5)'
    env = {"VLLM_NO_USAGE_STATS": "1"} | _triton_env(recipe) | _cluster_env(recipe) | recipe.env
    health = [] if flags.get("headless") else ["python3", "-c", probe]
    return Launch(argv, env, port, mounts, health, inline_template(recipe))


def local_address(recipe: Recipe) -> str:
    """The host and port at which the server answers inside its container."""
    host, port = _address(recipe)
    return {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host) + f":{port}"


def _triton_env(recipe: Recipe) -> dict[str, str]:
    """Left unset, PyTorch moves Triton's cache on a start that compiles, and the next start does not find it."""
    runs_as_root = bool(recipe.build) or (OFFICIAL_IMAGE in recipe.image and "nonroot" not in recipe.image)
    return {"TRITON_CACHE_DIR": "/root/.triton/cache"} if recipe.uses_gpu and runs_as_root else {}


def _address(recipe: Recipe) -> tuple[str, int]:
    """Cluster nodes are on the host's network, where no published port narrows the address."""
    return (recipe.bind, recipe.port) if recipe.cluster else ("0.0.0.0", PORT)


def _caches_prefixes(recipe: Recipe, version: Version) -> bool | None:
    """Unset, it is that version's default for a hybrid model, except beside speculation, which it can corrupt."""
    if recipe.served_task != "chat" and recipe.prefix_caching is not False:
        return None  # vLLM has it on where it can be, and a BERT dies at the start if it is forced
    if recipe.prefix_caching is not None:
        return recipe.prefix_caching
    return version_number(version.label) >= _CACHES_HYBRID_PREFIXES and not speculation(recipe)


def _json_flags(recipe: Recipe) -> Flags:
    """Flags whose JSON comes partly from a field and partly from the recipe's own flag."""
    thinking = {} if recipe.thinks is None else {"enable_thinking": recipe.thinks}
    effort = {"reasoning_effort": recipe.effort} if recipe.effort else {}
    contents = {
        "speculative-config": speculation(recipe),
        "default-chat-template-kwargs": thinking | json_flag(recipe.flags, "default-chat-template-kwargs") | effort,
        "override-generation-config": recipe.sampling_values | json_flag(recipe.flags, "override-generation-config"),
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
