version: 1
extends: qwen36-35b-24gb
description: Qwen3.6-35B-A3B on one 16 GB card beside a desktop, llama.cpp, expert cache
# The image and the cache are from a user's RTX 5080 report. The sizes were tuned with benchmarks/gaming_cards.py.
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
cpu_experts: 36
batch_size: 4096
ubatch_size: 4096
prompt_cache_mib: 4096
load_mode: none
speculative_tokens: 0
flags:
  moe-cache-mib: 5900
env:
  # CUDA graphs are reported to hang RTX 50 cards. On other cards, 0 turns them back on, which is faster.
  GGML_CUDA_DISABLE_GRAPHS: 1
