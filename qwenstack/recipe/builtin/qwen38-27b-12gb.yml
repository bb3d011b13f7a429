version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B in 2 bits, whole on one 12 GB card, llama.cpp, drafting
# Settings from the 2-bit rows of sudoingX/qwen38-mtp, cut down by `fit`.
model_file: Qwen3.8-27B-UD-Q2_K_XL.gguf
context: 32768
cache_type_k: q4_0
cache_type_v: q4_0
ubatch_size: 256
