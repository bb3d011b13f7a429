"""A recipe's tensor split and main GPU against the cards that are there."""

from collections.abc import Iterator, Sequence

from qwenstack.findings import Finding
from qwenstack.host.values import GIB, Gpu
from qwenstack.recipe.schema import Recipe


def split_findings(recipe: Recipe, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    if (recipe.main_gpu or 0) >= len(gpus):
        cause = f"main_gpu is {recipe.main_gpu}, but the stack sees {_count(gpus)}, numbered from 0."
        yield Finding("error", cause, "--set main_gpu=0", code="main-gpu-missing")
    split = recipe.tensor_split or []
    if not any(split) or recipe.flags.get("split-mode") == "none":
        return
    sizes = [round((gpu.memory_total or 0) / GIB) for gpu in gpus]
    by_size = ",".join(map(str, sizes)) if len(gpus) > 1 and all(sizes) else "null"
    fix, written = f"--set tensor_split={by_size}", ",".join(f"{share:g}" for share in split)
    if len(split) != len(gpus):
        effect = "the extra shares are ignored" if len(split) > len(gpus) else "the other cards get nothing"
        cause = f"The tensor split {written} has {len(split)} shares, but the stack sees {_count(gpus)}: {effect}."
        yield Finding("warning", cause, fix, code="split-mismatch")
    elif recipe.cpu_experts or not all(sizes) or not all(split):
        return  # layers without their experts are light, so a small card may rightly take most
    elif sizes[split.index(max(split))] < sizes[split.index(min(split))]:
        cause = f"The tensor split {written} gives the smaller card the larger share; the cards have {by_size} GiB."
        yield Finding("warning", cause, fix, code="split-reversed")


def _count(gpus: Sequence[Gpu]) -> str:
    return "one GPU" if len(gpus) == 1 else f"{len(gpus)} GPUs"
