# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-4B
licence: apache-2.0
family: Qwen3.5

scores:
  coding:
    value: 23.5
    benchmark: Terminal-Bench 2.1
    source: Artificial Analysis
    date: 2026-11-01
    estimate: Scaled from its 18.2 on Terminal-Bench Hard, where Qwen3.6-35B-A3B has 34.8.
  chat:
    value: 10.7
    benchmark: Intelligence Index
    source: Artificial Analysis
    date: 2026-11-01
    estimate: Scaled from its 77.1 on GPQA Diamond, where Qwen3.5-9B has 80.6.

config:
  model_type: qwen3_5
  num_hidden_layers: 32
  full_attention_interval: 4
  hidden_size: 2560
  num_attention_heads: 16
  num_key_value_heads: 4
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 32
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 9216
  mtp_num_hidden_layers: 1
  tie_word_embeddings: true
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-4B: {bytes: 9319730176}  # worked out: two bytes for each parameter
vision_bytes: 672423616

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-4B-GGUF:
    revision: e87f176479d0855a907a41277aca2f8ee7a09523
    files:
      Qwen3.5-4B-Q8_0.gguf: {bytes: 4482403488}
      Qwen3.5-4B-Q4_K_M.gguf: {bytes: 2740937888}
      Qwen3.5-4B-IQ4_XS.gguf: {bytes: 2477053088}
      Qwen3.5-4B-UD-IQ3_XXS.gguf: {bytes: 1949047968}
      mmproj-F16.gguf: {bytes: 672423616}
  unsloth/Qwen3.5-4B-MTP-GGUF:
    drafts: true
    files:
      Qwen3.5-4B-Q4_K_M.gguf: {bytes: 2834975040}

picks:
  - {recipe: qwen35-4b-6gb, repositories: &gguf [unsloth/Qwen3.5-4B-GGUF, unsloth/Qwen3.5-4B-MTP-GGUF]}
  - {recipe: qwen36-35b-cpu, hosts: cpu, repositories: *gguf}
