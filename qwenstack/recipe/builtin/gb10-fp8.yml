version: 1
description: DGX Spark, vLLM, FP8 weights, with the prefix cache
engine: vllm
image: vllm/vllm-openai:v0.28.0
model: Qwen/Qwen3.6-35B-A3B-FP8
model_context: 262144
served_names: [qwen3.6-35b-a3b]
port: 8888
context: 262144
# Not a typo: vLLM counts its CUDA graphs in this share, and the last digits are for them.
memory_share: 0.7069
kv_cache_type: fp8
parallel: 20
batch_size: 32768
prefix_caching: true
flags:
  attention-backend: flashinfer
  enable-auto-tool-choice: true
  tool-call-parser: qwen3_coder
  reasoning-parser: qwen3
env:
  NVIDIA_VISIBLE_DEVICES: all
  CUDA_MANAGED_FORCE_DEVICE_ALLOC: 1
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  VLLM_MARLIN_USE_ATOMIC_ADD: 1
  TRITON_PTXAS_PATH: /usr/local/cuda/bin/ptxas
  OMP_NUM_THREADS: 4
container:
  ipc: host
  shm_size: 64gb
  memory: 100g
  ulimits: {memlock: -1, stack: 67108864}
