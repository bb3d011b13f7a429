# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms whether the embeddings are tied.
version: 1
title: Qwen3-Coder-30B-A3B-Instruct
licence: apache-2.0
family: Qwen3-Coder

config:
  model_type: qwen3_moe
  num_hidden_layers: 48
  hidden_size: 2048
  num_attention_heads: 32
  num_key_value_heads: 4
  head_dim: 128
  num_experts: 128
  num_experts_per_tok: 8
  moe_intermediate_size: 768
  vocab_size: 151936
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3-Coder-30B-A3B-Instruct: {bytes: 61064245248}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-Coder-30B-A3B-Instruct-GGUF:
    revision: b17cb02dd882d5b6ab62fc777ad2995f19668350
    files:
      Qwen3-Coder-30B-A3B-Instruct-Q5_K_M.gguf: {bytes: 21725584544}
      Qwen3-Coder-30B-A3B-Instruct-Q4_K_M.gguf: {bytes: 18556689568}
      Qwen3-Coder-30B-A3B-Instruct-Q3_K_M.gguf: {bytes: 14711850144}
