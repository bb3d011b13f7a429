version: 1
extends: qwen35-9b-8gb
description: Qwen3.5-4B, whole on one 6 GB card, or on 8 GB beside a desktop, llama.cpp
# Settings from qwen35-9b-8gb.
model: unsloth/Qwen3.5-4B-GGUF
model_file: Qwen3.5-4B-Q4_K_M.gguf
served_names: [qwen3.5-4b]
port: 8004
