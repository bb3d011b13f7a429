# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# That number counts the embeddings twice, as the checkpoint stores them. The GGUF's size confirms that they are tied.
version: 1
title: Qwen3-1.7B
licence: apache-2.0
family: Qwen3

config:
  model_type: qwen3
  num_hidden_layers: 28
  hidden_size: 2048
  num_attention_heads: 16
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 6144
  tie_word_embeddings: true
  vocab_size: 151936
  max_position_embeddings: 40960

checkpoints:
  Qwen/Qwen3-1.7B: {bytes: 4063479808}  # worked out: two bytes for each parameter

gguf_header_bytes: 6000000
gguf:
  unsloth/Qwen3-1.7B-GGUF:
    files:
      Qwen3-1.7B-Q4_K_M.gguf: {bytes: 1107409472}
