"""A recipe's tensor split and main GPU against the cards that are there."""

from collections.abc import Iterator, Sequence

from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.facts.host import GIB, Gpu
from qwenstack.findings import Finding


def split_findings(settings: LlamaSettings, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    if settings.main_gpu >= len(gpus):
        cause = f"main_gpu is {settings.main_gpu}, but the stack sees {_count(gpus)}, numbered from 0."
        yield Finding("error", cause, "--set main_gpu=0", code="main-gpu-missing")
    split = settings.tensor_split
    if not any(split) or settings.split_mode == "none":
        return
    sizes = [round((gpu.memory_total or 0) / GIB) for gpu in gpus]
    by_size = ",".join(map(str, sizes)) if len(gpus) > 1 and all(sizes) else "null"
    fix, written = f"--set tensor_split={by_size}", ",".join(f"{share:g}" for share in split)
    if len(split) != len(gpus):
        effect = "the extra shares are ignored" if len(split) > len(gpus) else "the other cards get nothing"
        cause = f"The tensor split {written} has {len(split)} shares, but the stack sees {_count(gpus)}: {effect}."
        yield Finding("warning", cause, fix, code="split-mismatch")
    elif settings.cpu_experts or not all(sizes) or not all(split):
        return  # layers without their experts are light, so a small card may rightly take most
    elif sizes[split.index(max(split))] < sizes[split.index(min(split))]:
        cause = f"The tensor split {written} gives the smaller card the larger share; the cards have {by_size} GiB."
        yield Finding("warning", cause, fix, code="split-reversed")


def _count(gpus: Sequence[Gpu]) -> str:
    return "one GPU" if len(gpus) == 1 else f"{len(gpus)} GPUs"
