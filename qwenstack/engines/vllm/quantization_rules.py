"""Whether vLLM accepts a forced quantisation method for a checkpoint, by the rules of vLLM 0.28."""

from collections.abc import Iterator
from typing import Any

from qwenstack.engines.values import ReadConfig
from qwenstack.engines.vllm.settings import VllmSettings
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

_KERNELS_FOR = {
    "awq": {"awq", "auto_awq", "awq_marlin", "marlin"},
    "gptq": {"gptq", "auto_gptq", "gptq_marlin", "marlin"},
    "fp8": {"fp8", "deepseek_v4_fp8"},
}
_NEEDS_QUANTISED_WEIGHTS = _KERNELS_FOR["awq"] | _KERNELS_FOR["gptq"]
_CONVERTS_ANY_CHECKPOINT = "humming"
# Other methods come from plug-ins or differ between versions, so a mismatch is not sure to fail.
_SETTLED = {*_NEEDS_QUANTISED_WEIGHTS, "fp8", "compressed-tensors", "modelopt", "modelopt_fp4", "moe_wna16"}
_OLDER_CONFIG_FILES = ("quantize_config.json", "quant_config.json")


def forced_method_findings(recipe: Recipe, settings: VllmSettings, read: ReadConfig) -> Iterator[Finding]:
    forced = settings.quantization
    if forced in {"auto", "none", _CONVERTS_ANY_CHECKPOINT} or settings.replaces_config:
        return
    if (config := read("config.json")) is None:
        return
    if (declared := _declared(config, read)) is None:
        # Methods such as fp8 quantise plain weights as they load.
        if forced not in _NEEDS_QUANTISED_WEIGHTS or any(map(read, _OLDER_CONFIG_FILES)):
            return
        kind = "not quantised"
    elif _is_overridden(declared, config) or forced in _accepted(declared):
        return
    else:
        kind = _method(declared) or "quantised by a method that it does not name"
    yield Finding(
        "error" if settings.version.certain and forced in _SETTLED else "warning",
        f"The recipe forces the quantisation method {forced}, but by its config {recipe.model} is {kind}.",
        "vLLM refuses that. Let the checkpoint decide: --set quantization=auto",
        code="quantization-mismatch",
    )


def _section(config: dict[str, Any], key: str) -> dict[str, Any]:
    return section if isinstance(section := config.get(key), dict) else {}


def _declared(config: dict[str, Any], read: ReadConfig) -> dict[str, Any] | None:
    """The checkpoint's quantisation settings, from the first place that vLLM looks in."""
    text = _section(config, "text_config")
    return (
        _section(config, "quantization_config")
        or read("hf_quant_config.json")
        or _section(config, "compression_config")
        or _section(text, "quantization_config")
        or _section(text, "compression_config")
        or None
    )


def _method(declared: dict[str, Any]) -> str:
    return str(declared.get("quant_method") or "").lower().replace("compressed_tensors", "compressed-tensors")


def _is_overridden(declared: dict[str, Any], config: dict[str, Any]) -> bool:
    """For these checkpoints vLLM picks the method itself, whatever was asked for."""
    method, inner = _method(declared), _section(declared, "quantization")
    by_modelopt = _section(declared, "producer").get("name") == "modelopt" or "modelopt_quant_config" in inner
    if method.startswith("modelopt") or (by_modelopt and inner.get("quant_algo")):
        algorithm = str((inner or declared).get("quant_algo")).upper()
        return algorithm in {"FP8", "MIXED_PRECISION"} or "FP4" in algorithm or "MXFP8" in algorithm
    return method == "auto-round" or (method, config.get("model_type")) in [
        ("mxfp4", "gpt_oss"),
        ("fp8", "deepseek_v4"),
    ]


def _accepted(declared: dict[str, Any]) -> set[str]:
    method, bits = _method(declared), declared.get("bits")
    if not method and _section(declared, "quantization").get("quant_algo"):
        return {"modelopt"}
    suits_experts = (method, bits) == ("awq", 4) or (
        method == "gptq" and bits in (4, 8) and not declared.get("desc_act")
    )
    return _KERNELS_FOR.get(method, {method}) | ({"moe_wna16"} if suits_experts else set())
