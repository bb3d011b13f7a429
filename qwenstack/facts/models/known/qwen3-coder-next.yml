# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3-Coder-Next
licence: apache-2.0
family: Qwen3-Coder-Next

config:
  model_type: qwen3_next
  num_hidden_layers: 48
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
  num_experts: 512
  num_experts_per_tok: 10
  moe_intermediate_size: 512
  vocab_size: 151936
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3-Coder-Next: {bytes: 159348782592}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-Coder-Next-GGUF:
    files:
      Qwen3-Coder-Next-UD-IQ4_XS.gguf: {bytes: 38429272064}
