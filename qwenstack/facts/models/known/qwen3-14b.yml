# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms whether the embeddings are tied.
version: 1
title: Qwen3-14B
licence: apache-2.0
family: Qwen3

config:
  model_type: qwen3
  num_hidden_layers: 40
  hidden_size: 5120
  num_attention_heads: 40
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 17408
  vocab_size: 151936
  max_position_embeddings: 40960

checkpoints:
  Qwen/Qwen3-14B: {bytes: 29536614400}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-14B-GGUF:
    files:
      Qwen3-14B-Q4_K_M.gguf: {bytes: 9001753984}
