version: 1
description: No GPU, llama.cpp, a 0.6B Qwen; for trying the whole path on a laptop
engine: llamacpp
image: ghcr.io/ggml-org/llama.cpp:server-b12464
model: unsloth/Qwen3-0.6B-GGUF
model_file: Qwen3-0.6B-Q8_0.gguf
model_context: 40960
served_names: [cpu-demo]
port: 8080
context: 8192
parallel: 1
prompt_cache_mib: 512
sampling: non-thinking
flags:
  metrics: true
container:
  gpus: none
health:
  interval: 5
  start_period: 300
