# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms whether the embeddings are tied.
version: 1
title: Qwen3-8B
licence: apache-2.0
family: Qwen3

config:
  model_type: qwen3
  num_hidden_layers: 36
  hidden_size: 4096
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 12288
  vocab_size: 151936
  max_position_embeddings: 40960

checkpoints:
  Qwen/Qwen3-8B: {bytes: 16381470720}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-8B-GGUF:
    files:
      Qwen3-8B-Q4_K_M.gguf: {bytes: 5027784512}
