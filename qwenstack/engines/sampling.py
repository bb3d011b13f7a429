"""Sampling presets. The figures are those of the Qwen3.6 model card."""

_SHARED = {"top_k": 20, "min_p": 0, "repetition_penalty": 1.0}

PRESETS: dict[str | None, dict[str, float]] = {
    None: {},
    "coding": {"temperature": 0.6, "top_p": 0.95, "presence_penalty": 0} | _SHARED,
    "chat": {"temperature": 1.0, "top_p": 0.95, "presence_penalty": 1.5} | _SHARED,
    "non-thinking": {"temperature": 0.7, "top_p": 0.8, "presence_penalty": 1.5} | _SHARED,
}
