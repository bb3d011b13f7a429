"""llama-bench: its command line for a server's flags, and its output as measurements."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from qwenstack.engines.argv import Flags
from qwenstack.engines.llamacpp.settings import DEFAULT_FIT_CONTEXT, LlamaSettings
from qwenstack.engines.llamacpp.versions import forks, version_in
from qwenstack.engines.native import NativeBench
from qwenstack.facts.host import MIB
from qwenstack.facts.results import Case, Measurement, Spread

_SAME_FLAGS = (
    *("model", "hf-repo", "hf-file", "batch-size", "ubatch-size", "cache-type-k", "cache-type-v", "threads"),
    *("n-gpu-layers", "n-cpu-moe", "split-mode", "main-gpu", "load-mode"),
)
# llama-bench runs once for each value of a comma list, so lists within one value have other separators.
_SEPARATORS = {"tensor-split": "/", "device": "/", "override-tensor": ";"}


def where_to_get(image: str) -> str:
    if (fork := version_in(image)) in forks():
        return f"Ours has it: qwenstack build {fork} --fallback"
    ours = "`--set build=llamacpp` (or `build=cpu`) runs a recipe on our image, which has it."
    if official := re.fullmatch(r"(ghcr\.io/ggml-org/llama\.cpp):server([\w.-]*)(@.*)?", image):
        return f"{official[1]}:full{official[2]} has it, as /app/llama-bench. Or {ours}"
    return ours


def settings_argv(server: Flags, settings: LlamaSettings, help_text: str) -> tuple[list[str], list[str]]:
    flags = {name: str(server[name]) for name in _SAME_FLAGS if name in server}
    flags |= {name: str(server[name]).replace(",", mark) for name, mark in _SEPARATORS.items() if name in server}
    if server.get("cpu-moe"):
        flags["n-cpu-moe"] = "999"
    if not flags.get("n-gpu-layers", "0").isdecimal():
        del flags["n-gpu-layers"]
    if server.get("mmap") is False:
        flags["mmap"] = "0"
    # The server turns flash attention on by itself. An older llama-bench does not, and takes only 0 or 1.
    attention = str(server.get("flash-attn", "auto"))
    flags["flash-attn"] = str(int(settings.flash_attention)) if "--flash-attn <0|1>" in help_text else attention
    if settings.places_weights():
        flags["fit-target"] = str(settings.fit_targets(1)[0] // MIB)
        flags["fit-ctx"] = str(settings.context or settings.fit_context or DEFAULT_FIT_CONTEXT)
    known = set(re.findall(r"--([\w-]+)", help_text))
    argv = [word for name, value in flags.items() if name in known for word in (f"--{name}", value)]
    return argv, [name for name in flags if name not in known]


def workload_argvs(cases: Sequence[Case], repeats: int) -> list[list[str]]:
    """One command for the prompt lengths and one for the depths; llama-bench would multiply them."""
    prompts = sorted({case.prompt for case in cases})
    depths = sorted({case.depth for case in cases} - {0})
    common = ["--n-gen", str(cases[0].generate), "--repetitions", str(repeats), "--output", "jsonl"]
    return [
        ["--n-prompt", ",".join(map(str, lengths)), "--n-depth", ",".join(map(str, at)), *common]
        for lengths, at in ((prompts, [0]), (prompts[:1], depths))
        if at
    ]


def parse_output(output: str) -> list[Measurement]:
    """Log lines between the results are passed over."""
    measurements = []
    for line in re.findall(r'\{"build_commit".*\}', output):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            row = json.loads(line)
            case = Case(prompt=row["n_prompt"], generate=row["n_gen"], depth=row.get("n_depth", 0))
            figure = "generation_speed" if case.generate else "prompt_speed"
            measurements.append(Measurement.model_validate({"case": case, figure: Spread.of(row["samples_ts"])}))
    return measurements


PART = NativeBench(
    title="llama-bench",
    # Newer server images hold it as a command of `llama`.
    programs=(("/app/llama-bench",), ("/app/llama", "bench"), ("llama-bench",)),
    help_mark="--n-prompt",
    download_flag="--hf-repo",
    where_to_get=where_to_get,
    settings_argv=settings_argv,
    workload_argvs=workload_argvs,
    parse_output=parse_output,
)
