version: 1
extends: qwen36-35b-24gb
description: Qwen3.6-35B-A3B on one 16 GB card beside a desktop, llama.cpp, expert cache
# Settings from a user's RTX 5080 report on this image, with more experts in RAM for a larger file and a desktop.
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
cpu_experts: 29
ubatch_size: 2048
load_mode: none
speculative_tokens: 0
flags:
  moe-cache-mib: 3200
env:
  # CUDA graphs are reported to hang RTX 50 cards. On other cards, 0 turns them back on, which is faster.
  GGML_CUDA_DISABLE_GRAPHS: 1
