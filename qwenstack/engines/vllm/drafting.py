"""A recipe's drafting as vLLM's --speculative-config."""

from pathlib import PurePosixPath
from typing import Any

from qwenstack.engines.values import MODEL_FOLDER
from qwenstack.engines.vllm.settings import json_flag
from qwenstack.recipe.drafting import drafter_of, drafts_of
from qwenstack.recipe.schema import Mount, Recipe

_NGRAM_DEPTH = 4
# --moe-backend also applies to the MTP layer, whose experts are not quantised.
_QUANTISED_ONLY_BACKENDS = ("marlin", "cutlass", "deep_gemm", "flashinfer_b12x", "flashinfer_cutedsl")


def speculation(recipe: Recipe) -> dict[str, Any]:
    """The recipe's own flag may add to it. vLLM takes one method, so beside ngram alone the depth is that of ngram."""
    config, drafts = json_flag(recipe.flags, "speculative-config"), drafts_of(recipe)
    if recipe.speculative_tokens == 0 or recipe.drafting == ["none"]:
        return {}
    if recipe.drafting == ["ngram"] and not recipe.drafter:
        return config | {"method": "ngram", "num_speculative_tokens": drafts.depth or _NGRAM_DEPTH}
    if not drafts.method:
        return config
    chosen: dict[str, Any] = {"method": drafts.method.replace("-", "_")}
    if drafter := drafter_of(recipe):
        chosen["model"] = next((mount.target for mount in drafter_mounts(recipe)), drafter.model)
        chosen |= {"revision": drafter.revision} if drafter.revision else {}
    elif not recipe.drafting and {"model", "method"} & config.keys():
        chosen = {}
    if (config | chosen).get("method") == "mtp" and recipe.flags.get("moe-backend") in _QUANTISED_ONLY_BACKENDS:
        config = {"method": "mtp", "moe_backend": "triton"} | config
    return config | chosen | {"num_speculative_tokens": drafts.depth}


def drafter_mounts(recipe: Recipe) -> list[Mount]:
    drafter = drafter_of(recipe)
    if not (drafter and drafter.model_is_local):
        return []
    return [Mount(source=drafter.model, target=f"{MODEL_FOLDER}/drafter/{PurePosixPath(drafter.model).name}")]
