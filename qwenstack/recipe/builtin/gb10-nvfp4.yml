version: 1
extends: gb10-fp8
description: DGX Spark, vLLM, NVFP4 weights; the best first choice on a Spark
model: nvidia/Qwen3.6-35B-A3B-NVFP4
memory_share: 0.5
parallel: 8
batch_size: 8192
flags:
  moe-backend: marlin
  async-scheduling: true
  load-format: fastsafetensors
