version: 1
extends: datacenter-80gb
description: Qwen3.8-27B in 4 bits on one 24 GB card, vLLM, for 16 requests at once
# Settings from alpharomercoma/qwen3.8-27b-rtx4090-vllm, with the 8-bit cache that it also ran in place of its 4-bit one.
model: RedHatAI/Qwen3.8-27B-INT4
model_context: 262144
served_names: [qwen3.8-27b]
port: 8016
context: 65536
parallel: 16
# A step must hold one block of the cache.
batch_size: 2304
kv_cache_type: fp8
language_only: true
flags:
  # vLLM's own measurement of what is left differs by 2 GiB between like machines, so the cache's size is stated.
  kv-cache-memory-bytes: 4096M
  mamba-ssm-cache-dtype: float16
