# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms whether the embeddings are tied.
version: 1
title: Qwen3-4B
licence: apache-2.0
family: Qwen3

config:
  model_type: qwen3
  num_hidden_layers: 36
  hidden_size: 2560
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 9728
  tie_word_embeddings: true
  vocab_size: 151936
  max_position_embeddings: 40960

checkpoints:
  Qwen/Qwen3-4B: {bytes: 8044936192}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-4B-GGUF:
    files:
      Qwen3-4B-Q4_K_M.gguf: {bytes: 2497281312}
