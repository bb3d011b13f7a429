# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-2B
licence: apache-2.0
family: small Qwen3.5

scores:
  coding:
    value: 4.9
    benchmark: Terminal-Bench 2.1
    source: Artificial Analysis
    date: 2026-11-01
    estimate: Scaled from its 3.8 on Terminal-Bench Hard, where Qwen3.6-35B-A3B has 34.8.
  chat:
    value: 6.3
    benchmark: Intelligence Index
    source: Artificial Analysis
    date: 2026-11-01
    estimate: Scaled from its 45.6 on GPQA Diamond, where Qwen3.5-9B has 80.6.

config:
  model_type: qwen3_5
  num_hidden_layers: 24
  full_attention_interval: 4
  hidden_size: 2048
  num_attention_heads: 8
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 16
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 6144
  mtp_num_hidden_layers: 1
  tie_word_embeddings: true
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-2B: {bytes: 4548139648}  # worked out: two bytes for each parameter
vision_bytes: 668227264

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-2B-GGUF:
    revision: f6d5376be1edb4d416d56da11e5397a961aca8ae
    files:
      Qwen3.5-2B-Q8_0.gguf: {bytes: 2012012800}
      Qwen3.5-2B-Q4_K_M.gguf: {bytes: 1280835840}
      mmproj-F16.gguf: {bytes: 668227264}
  unsloth/Qwen3.5-2B-MTP-GGUF:
    drafts: true
    files:
      Qwen3.5-2B-Q4_K_M.gguf: {bytes: 1329851808}

picks:
  - {recipe: qwen35-4b-6gb, repositories: &gguf [unsloth/Qwen3.5-2B-GGUF]}
  - {recipe: qwen36-35b-cpu, hosts: cpu, repositories: *gguf}
