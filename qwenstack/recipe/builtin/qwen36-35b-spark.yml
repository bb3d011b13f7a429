version: 1
extends: gb10-nvfp4
description: Qwen3.6-35B-A3B on a DGX Spark, vLLM, NVFP4 weights, drafting
# Settings from vLLM's own recipe for the Spark, with its optional drafting.
speculative_tokens: 3
# Together with drafting, it is reported to corrupt long conversations.
prefix_caching: false
