# The file's size is from public download pins. The shape is taken to be that of Qwen3-0.6B, which it is made from.
version: 1
title: Qwen3-Embedding-0.6B
licence: apache-2.0
family: Qwen3-Embedding

config:
  model_type: qwen3
  num_hidden_layers: 28
  hidden_size: 1024
  num_attention_heads: 16
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 3072
  tie_word_embeddings: true
  vocab_size: 151936
  max_position_embeddings: 32768

gguf_header_bytes: 6000000
gguf:
  Qwen/Qwen3-Embedding-0.6B-GGUF:
    files:
      Qwen3-Embedding-0.6B-Q8_0.gguf: {bytes: 639150592}
