version: 1
extends: desktop-16gb
description: Qwen3.6-27B, the dense model, whole on one 24 GB card, llama.cpp
model: unsloth/Qwen3.6-27B-GGUF
model_file: Qwen3.6-27B-Q4_K_M.gguf
model_context: 262144
served_names: [qwen3.6-27b]
port: 8027
context: 98304
# Every weight is read for every token, so a layer in RAM would slow it to a crawl.
gpu_layers: 999
ubatch_size: 512
threads: null
fit_target: null
load_mode: null
flags:
  fit: off
container:
  capabilities: null
  ulimits: null
