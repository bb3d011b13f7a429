version: 1
description: One 80 GB x86 card (H100, A100), vLLM, FP8 weights, for many requests at once
engine: vllm
image: vllm/vllm-openai:v0.28.0
model: Qwen/Qwen3.6-35B-A3B-FP8
model_context: 262144
served_names: [qwen3.6-35b-a3b]
port: 8000
context: 262144
memory_share: 0.9
parallel: 64
batch_size: 8192
prefix_caching: true
flags:
  enable-auto-tool-choice: true
  tool-call-parser: qwen3_coder
  reasoning-parser: qwen3
container:
  ipc: host
