"""Failures that the recipe and the host foretell, each with a change that takes the warning away."""

import shlex
from dataclasses import replace

import pytest

from qwenstack import lint, load_recipe
from qwenstack.diagnosis.rulebook import Rule, rulebook
from qwenstack.facts.host import Gpu, Host
from qwenstack.preparing.preflight import image_findings

LINUX = Host(gpus=(Gpu(0, "NVIDIA GeForce RTX 3090", capability=86),))
WSL = Host(gpus=LINUX.gpus, is_wsl=True)
BLACKWELL = Host(gpus=(Gpu(0, "NVIDIA GeForce RTX 5090", capability=120),))
TURING = Host(gpus=(Gpu(0, "NVIDIA GeForce RTX 2080 Ti", capability=75),))
SPARK = Host(gpus=(Gpu(0, "NVIDIA GB10", capability=121),))
VLLM = "image=vllm/vllm-openai:v"


def codes(host, *lines):
    """Each line is `key=value ... -- flags`, and the first starts with a recipe."""
    parts = [line.partition("-- ") for line in lines]
    name, *changes = (word for ours, _, _ in parts for word in shlex.split(ours))
    recipe = load_recipe(name, changes, [word for _, _, theirs in parts for word in shlex.split(theirs)])
    return [finding.code for finding in lint(recipe) + image_findings(recipe, host, None)]


@pytest.mark.parametrize(
    ("code", "host", "risky", "cure"),
    [
        ("wsl-expandable-segments", WSL, "gb10-fp8", "env.PYTORCH_CUDA_ALLOC_CONF=expandable_segments:False"),
        ("wsl-uva", WSL, f"gb10-fp8 {VLLM}0.35.0", "env.VLLM_WSL2_ENABLE_PIN_MEMORY=1"),
        ("wsl-uva", WSL, "gb10-nvfp4 model=Qwen/Qwen3-8B", "model=Qwen/Qwen3-30B-A3B"),
        ("wsl-uva", WSL, "gb10-nvfp4 model=meta-llama/Llama-3.1-8B", "model=Qwen/Qwen3.6-27B"),
        ("deepgemm-sm12x", BLACKWELL, f"gb10-fp8 {VLLM}0.24.0", "env.VLLM_USE_DEEP_GEMM=0"),
        ("jit-compiler-killed", SPARK, "gb10-nvfp4 -- --moe-backend flashinfer_cutlass", "env.MAX_JOBS=2"),
        ("all-reduce-expandable-segments", LINUX, "gb10-fp8 -- -tp 2", "-- --disable-custom-all-reduce"),
        ("checkpoint-weights-unknown", SPARK, f"gb10-nvfp4 {VLLM}0.22.0", f"{VLLM}0.28.0"),
        (
            "min-p-with-speculation",
            SPARK,
            """gb10-awq -- --override-generation-config '{"min_p": 0.05}'""",
            "speculative_tokens=0",
        ),
        ("wsl-uva", WSL, "gb10-nvfp4 model=Qwen/Qwen2.5-7B-Instruct", "model=Qwen/Qwen3.6-27B"),
        ("wsl-autotuner", replace(BLACKWELL, is_wsl=True), "gb10-nvfp4", "-- --no-enable-flashinfer-autotune"),
        (
            "moe-backend-unsupported",
            SPARK,
            "gb10-nvfp4 model=unsloth/Qwen3.6-35B-A3B-NVFP4 -- --moe-backend flashinfer_b12x",
            "-- --moe-backend marlin",
        ),
        ("pipeline-unsupported", LINUX, "gb10-nvfp4 speculative_tokens=2 -- -pp 2", "speculative_tokens=0"),
        (
            "unsupported-cache-type",
            LINUX,
            "gb10-nvfp4 kv_cache_type=fp8 -- --attention-backend FLASH_ATTN",
            "kv_cache_type=auto",
        ),
        ("tool-parser-missing", LINUX, "gb10-nvfp4 -- --tool-call-parser qwen3", "-- --tool-call-parser qwen3_xml"),
        ("reasoning-parser-unknown", LINUX, "gb10-nvfp4 -- --reasoning-parser qwen", "-- --reasoning-parser qwen3"),
        ("mamba-cache-mode", LINUX, "gb10-nvfp4 -- --mamba-cache-mode all", "-- --mamba-cache-mode align"),
        (
            "batched-tokens-too-few",
            LINUX,
            "gb10-nvfp4 prefix_caching=true -- --no-enable-chunked-prefill",
            "-- --enable-chunked-prefill",
        ),
        ("gpu-too-old", TURING, "gb10-nvfp4 -- --dtype bfloat16", "-- --dtype float16"),
        ("eager-mode", LINUX, "gb10-nvfp4 -- --enforce-eager", "-- --no-enforce-eager"),
        ("layers-on-cpu", LINUX, "gb10-nvfp4 -- --cpu-offload-gb 8", "-- --cpu-offload-gb 0"),
        ("split-mode-row", LINUX, "dense-27b -- -sm row", "-- -sm layer"),
        ("tool-parser-missing", LINUX, "dense-27b -- --no-jinja", "-- --jinja"),
        ("embeddings-with-drafting", LINUX, "dense-27b speculative_tokens=2 -- --embeddings", "speculative_tokens=0"),
        ("draft-model-mismatch", LINUX, "dense-27b -- --spec-type draft-simple", "-- -md /d.gguf"),
        ("split-mode-tensor", LINUX, "turboquant -- -sm tensor", "-- -sm layer"),
        ("mtp-asked-of-draft", LINUX, "dense-27b speculative_tokens=2 -- -md /d.gguf", "-- -md /mtp-head.gguf"),
    ],
)
def test_a_known_failure_is_foretold_once_and_its_cure_silences_it(code, host, risky, cure):
    assert codes(host, risky).count(code) == 1
    assert code not in codes(host, risky, cure)


def test_a_rule_that_a_recipe_foretells_needs_nothing_from_the_log():
    foretold = [rule for rule in rulebook() if isinstance(rule, Rule) and rule.when]
    assert foretold
    assert not [rule.code for rule in foretold if rule.names or not rule.engine]


def test_what_one_host_suffers_another_is_not_warned_of():
    assert not {"wsl-expandable-segments", "deepgemm-sm12x"} & set(codes(LINUX, f"gb10-fp8 {VLLM}0.24.0"))
    assert "all-reduce-expandable-segments" not in codes(SPARK, "gb10-pair")


@pytest.mark.parametrize(("recipe", "flag"), [("gb10-fp8", "--chat-template"), ("dense-27b", "--chat-template-file")])
def test_a_template_that_qwenstack_mounts_is_not_missing(tmp_path, recipe, flag):
    (tmp_path / "q.jinja").touch()
    assert "chat-template-file-missing" in codes(LINUX, f"{recipe} -- {flag} /t/q.jinja")
    assert "chat-template-file-missing" not in codes(LINUX, f"{recipe} chat_template={tmp_path / 'q.jinja'}")
