version: 1
extends: gb10-nvfp4
description: Qwen3.8-27B on a DGX Spark, vLLM, NVFP4 weights, drafting
# Settings from vLLM's recipe for the model, on the checkpoint that Kubesimplify measured on a Spark.
model: unsloth/Qwen3.8-27B-NVFP4
model_context: 262144
served_names: [qwen3.8-27b]
speculative_tokens: 3
# Together with drafting, it is reported to corrupt long conversations.
prefix_caching: false
flags:
  moe-backend: null
