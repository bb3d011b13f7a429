version: 1
extends: gb10-fp8
description: DGX Spark, vLLM, 4-bit AWQ weights, leaving memory for other work
model: cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit
# Claude Code rejects a name with a slash, hence the second.
served_names: [cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit, qwen3.6-35b-a3b]
port: 8000
memory_share: 0.65
# Despite its name, the checkpoint is reported to be compressed-tensors, for which vLLM refuses `awq`.
quantization: auto
language_only: true
thinking: true
kv_cache_type: null
parallel: null
batch_size: null
speculative_tokens: 2
# Together with drafting, it is reported to corrupt long conversations.
prefix_caching: false
flags:
  enforce-eager: true
  attention-backend: null
