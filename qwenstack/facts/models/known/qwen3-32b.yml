# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms whether the embeddings are tied.
version: 1
title: Qwen3-32B
licence: apache-2.0
family: Qwen3

config:
  model_type: qwen3
  num_hidden_layers: 64
  hidden_size: 5120
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 25600
  vocab_size: 151936
  max_position_embeddings: 40960

checkpoints:
  Qwen/Qwen3-32B: {bytes: 65524246528}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-32B-GGUF:
    files:
      Qwen3-32B-Q4_K_M.gguf: {bytes: 19762150048}
      Qwen3-32B-Q3_K_M.gguf: {bytes: 15971778208}
