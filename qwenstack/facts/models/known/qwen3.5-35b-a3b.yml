# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-35B-A3B
licence: apache-2.0
family: Qwen3.5

config:
  model_type: qwen3_5_moe
  num_hidden_layers: 40
  full_attention_interval: 4
  hidden_size: 2048
  num_attention_heads: 16
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 32
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  num_experts: 256
  num_experts_per_tok: 8
  moe_intermediate_size: 512
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-35B-A3B: {bytes: 71903645408}  # worked out: two bytes for each parameter
vision_bytes: 899283648

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-35B-A3B-GGUF:
    revision: bc014a17be43adabd7066b7a86075ff935c6a4e2
    files:
      Qwen3.5-35B-A3B-Q8_0.gguf: {bytes: 36903139968}
      Qwen3.5-35B-A3B-Q6_K.gguf: {bytes: 28852861568}
      Qwen3.5-35B-A3B-UD-Q4_K_XL.gguf: {bytes: 22241950336}
      Qwen3.5-35B-A3B-Q4_K_M.gguf: {bytes: 22016023168}
      Qwen3.5-35B-A3B-Q4_K_S.gguf: {bytes: 20673845888}
      mmproj-F16.gguf: {bytes: 899283648}
