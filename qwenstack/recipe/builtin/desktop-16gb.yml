version: 1
description: One 16 GB card that also drives a desktop, llama.cpp, some experts in RAM
engine: llamacpp
image: ghcr.io/ggml-org/llama.cpp:server-cuda-b12407
model: unsloth/Qwen3.6-35B-A3B-GGUF
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
model_context: 262144
served_names: [qwen3.6-35b-a3b]
port: 8033
context: 128000
parallel: 1
batch_size: 2048
ubatch_size: 2048
# With no desktop on the machine: threads 12, fit_target 512.
threads: 10
fit_target: 1536
flash_attention: on
cache_type_k: q8_0
cache_type_v: q8_0
load_mode: mlock
sampling: coding
flags:
  fit: on
  reasoning-budget: -1
  chat-template-kwargs: {preserve_thinking: true}
container:
  capabilities: [IPC_LOCK]
  ulimits: {memlock: -1}
