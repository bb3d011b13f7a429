version: 1
extends: dense-27b
description: Qwen3.8-27B, whole on one 24 GB card, llama.cpp, drafting
# Settings from the launch command of sudoingX/qwen38-mtp, with an 8-bit cache in place of its 4-bit one.
image: ghcr.io/ggml-org/llama.cpp:server-cuda-b12407
model: unsloth/Qwen3.8-27B-GGUF
model_file: Qwen3.8-27B-UD-Q4_K_M.gguf
model_context: 262144
served_names: [qwen3.8-27b]
port: 8038
context: 131072
speculative_tokens: 2
