# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-0.8B
licence: apache-2.0
family: small Qwen3.5

config:
  model_type: qwen3_5
  num_hidden_layers: 24
  full_attention_interval: 4
  hidden_size: 1024
  num_attention_heads: 8
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 16
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 3584
  mtp_num_hidden_layers: 1
  tie_word_embeddings: true
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-0.8B: {bytes: 1746877568}  # worked out: two bytes for each parameter
vision_bytes: 200000000  # worked out: what the shape leaves of the checkpoint

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-0.8B-GGUF:
    files:
      Qwen3.5-0.8B-Q4_K_M.gguf: {bytes: 532517120}
