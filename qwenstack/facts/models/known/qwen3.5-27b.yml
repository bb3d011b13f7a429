# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-27B
licence: apache-2.0
family: Qwen3.5

config:
  model_type: qwen3_5
  num_hidden_layers: 64
  full_attention_interval: 4
  hidden_size: 5120
  num_attention_heads: 24
  num_key_value_heads: 4
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 48
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 17408
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-27B: {bytes: 55562855904}  # worked out: two bytes for each parameter
vision_bytes: 927607040

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-27B-GGUF:
    revision: 3221f178a6b842d04f1fb42f1c413534adcc0a6a
    files:
      Qwen3.5-27B-Q4_K_M.gguf: {bytes: 16740812704}
      mmproj-F16.gguf: {bytes: 927607040}
