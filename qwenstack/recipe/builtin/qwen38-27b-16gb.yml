version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B in 3 bits, whole on one 16 GB card, llama.cpp, drafting
# Settings from a user's RTX 5080 report on this image, with half its context given up for drafting.
model_file: Qwen3.8-27B-UD-Q3_K_XL.gguf
context: 32768
env:
  # CUDA graphs are reported to hang RTX 50 cards. On other cards, 0 turns them back on, which is faster.
  GGML_CUDA_DISABLE_GRAPHS: 1
