# The shape and the parameter count are the Hub's, as llmfit 1.1.17 lists them. File sizes are from public download pins.
# Counting the shape's weights gives exactly that number, which confirms the linear-attention heads and whether the
# embeddings are tied.
version: 1
title: Qwen3.5-9B
licence: apache-2.0
family: Qwen3.5

scores:
  coding:
    value: 31.2
    benchmark: Terminal-Bench 2.1
    source: Artificial Analysis
    date: 2026-10-16
    estimate: Scaled from its 24.2 on Terminal-Bench Hard, where Qwen3.6-35B-A3B has 34.8.
  chat: {value: 11.2, benchmark: Intelligence Index, source: Artificial Analysis, date: 2026-10-16}

config:
  model_type: qwen3_5
  num_hidden_layers: 32
  full_attention_interval: 4
  hidden_size: 4096
  num_attention_heads: 16
  num_key_value_heads: 4
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 32
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 12288
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.5-9B: {bytes: 19306208736}  # worked out: two bytes for each parameter
vision_bytes: 918166080

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.5-9B-GGUF:
    revision: 3885219b6810b007914f3a7950a8d1b469d598a5
    files:
      Qwen3.5-9B-Q8_0.gguf: {bytes: 9527502048}
      Qwen3.5-9B-Q6_K.gguf: {bytes: 7458301152}
      Qwen3.5-9B-UD-Q4_K_XL.gguf: {bytes: 5966095584}
      Qwen3.5-9B-Q4_K_M.gguf: {bytes: 5680522464}
      Qwen3.5-9B-Q3_K_M.gguf: {bytes: 4673643744}
      mmproj-F16.gguf: {bytes: 918166080}
  unsloth/Qwen3.5-9B-MTP-GGUF:
    drafts: true
    files:
      Qwen3.5-9B-Q4_K_M.gguf: {bytes: 5868826976}
      mmproj-F16.gguf: {bytes: 918165984}

picks:
  - {recipe: qwen35-9b-8gb, repositories: &gguf [unsloth/Qwen3.5-9B-GGUF, unsloth/Qwen3.5-9B-MTP-GGUF]}
  - {recipe: qwen36-35b-cpu, hosts: cpu, repositories: *gguf}
