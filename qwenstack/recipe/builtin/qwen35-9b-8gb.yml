version: 1
extends: qwen38-27b-24gb
description: Qwen3.5-9B, whole on one 8 GB card, llama.cpp, for a machine with little RAM
# Settings from qwen38-27b-24gb, cut down by `fit`.
model: unsloth/Qwen3.5-9B-GGUF
model_file: Qwen3.5-9B-Q4_K_M.gguf
model_context: 262144
served_names: [qwen3.5-9b]
port: 8009
context: 32768
speculative_tokens: 0
prompt_cache_mib: 2048
