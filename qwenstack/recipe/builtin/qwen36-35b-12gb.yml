version: 1
extends: qwen36-35b-16gb
description: Qwen3.6-35B-A3B on one 12 GB card beside a desktop, llama.cpp, expert cache
# Settings from qwen36-35b-16gb, with every expert in RAM, and a smaller pass to leave the cache room.
cpu_experts: 40
batch_size: 2048
ubatch_size: 2048
prompt_cache_mib: 2048
flags:
  moe-cache-mib: 4300
env: null
