version: 1
extends: cpu-demo
description: Qwen3.6-35B-A3B without a GPU, llama.cpp, for 32 GB of RAM or more
# A token reads only 3B of its weights, so a CPU runs it as fast as a small dense model.
image: ghcr.io/ggml-org/llama.cpp:server-b12464
model: unsloth/Qwen3.6-35B-A3B-MTP-GGUF
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
model_context: 262144
served_names: [qwen3.6-35b-a3b]
port: 8035
context: 32768
prompt_cache_mib: 2048
sampling: coding
health:
  interval: null
  start_period: null
