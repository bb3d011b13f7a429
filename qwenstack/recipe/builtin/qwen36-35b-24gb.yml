version: 1
extends: qwen38-27b-24gb
description: Qwen3.6-35B-A3B, whole on one 24 GB card, llama.cpp, drafting
# Settings from qwen38-27b-24gb, with the largest quant that `fit` keeps whole on the card.
model: unsloth/Qwen3.6-35B-A3B-MTP-GGUF
model_file: Qwen3.6-35B-A3B-UD-IQ4_XS.gguf
model_context: 262144
served_names: [qwen3.6-35b-a3b]
port: 8036
# Each expert sees few of a pass's tokens, so a large pass reads prompts faster.
ubatch_size: 2048
