version: 1
description: Qwen3-Embedding-0.6B on the CPU, llama.cpp; turns text into vectors for search
engine: llamacpp
image: ghcr.io/ggml-org/llama.cpp:server-b12464
model: Qwen/Qwen3-Embedding-0.6B-GGUF
model_file: Qwen3-Embedding-0.6B-Q8_0.gguf
task: embed
served_names: [qwen3-embedding]
port: 8081
context: 2048
parallel: 1
prompt_cache_mib: 0
container:
  gpus: none
health:
  interval: 5
  start_period: 300
