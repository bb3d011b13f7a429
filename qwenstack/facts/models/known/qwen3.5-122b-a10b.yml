# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-122B-A10B
licence: apache-2.0
family: Qwen3.5

config:
  model_type: qwen3_5_moe
  num_hidden_layers: 48
  full_attention_interval: 4
  hidden_size: 3072
  num_attention_heads: 32
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 64
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  num_experts: 256
  num_experts_per_tok: 8
  moe_intermediate_size: 1024
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-122B-A10B: {bytes: 250172994016}  # worked out: two bytes for each parameter
vision_bytes: 940000000  # worked out: what the shape leaves of the checkpoint

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-122B-A10B-GGUF:
    files:
      Q4_K_M/Qwen3.5-122B-A10B-Q4_K_M-00001-of-00003.gguf: {bytes: 10943552}
      Q4_K_M/Qwen3.5-122B-A10B-Q4_K_M-00002-of-00003.gguf: {bytes: 49968146912}
      Q4_K_M/Qwen3.5-122B-A10B-Q4_K_M-00003-of-00003.gguf: {bytes: 26557874144}
