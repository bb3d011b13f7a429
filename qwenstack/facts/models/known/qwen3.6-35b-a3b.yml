# Sizes are from public listings.
version: 1
title: Qwen3.6-35B-A3B
licence: apache-2.0
family: Qwen3.6

scores:
  coding: {value: 44.9, benchmark: Terminal-Bench 2.1, source: Artificial Analysis, date: 2026-12-31}
  chat: {value: 18.8, benchmark: Intelligence Index, source: Artificial Analysis, date: 2026-12-31}

config:
  model_type: qwen3_5_moe
  num_hidden_layers: 40
  full_attention_interval: 4
  hidden_size: 2048
  num_attention_heads: 16
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 32
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  num_experts: 256
  num_experts_per_tok: 8
  moe_intermediate_size: 512
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.6-35B-A3B: {bytes: 71900000000}
  Qwen/Qwen3.6-35B-A3B-FP8: {bytes: 37500000000}
  cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit: {bytes: 25000000000}
  nvidia/Qwen3.6-35B-A3B-NVFP4: {bytes: 23400000000}
vision_bytes: 899283680

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.6-35B-A3B-GGUF:
    files:
      Qwen3.6-35B-A3B-UD-Q8_K_XL.gguf: {bytes: 38451182560}
      Qwen3.6-35B-A3B-Q8_0.gguf: {bytes: 36903140320}
      Qwen3.6-35B-A3B-UD-Q5_K_M.gguf: {bytes: 26456194016}
      Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf: {bytes: 22360456160}
      Qwen3.6-35B-A3B-UD-Q4_K_M.gguf: {bytes: 22134528992, experts: 19568525312}
      Qwen3.6-35B-A3B-MXFP4_MOE.gguf: {bytes: 21706144736}
      Qwen3.6-35B-A3B-UD-Q4_K_S.gguf: {bytes: 20893015008}
      Qwen3.6-35B-A3B-UD-IQ4_NL_XL.gguf: {bytes: 19500506080}
      Qwen3.6-35B-A3B-UD-IQ4_NL.gguf: {bytes: 18000000000}
      Qwen3.6-35B-A3B-UD-IQ4_XS.gguf: {bytes: 17700000000}
      Qwen3.6-35B-A3B-UD-Q3_K_M.gguf: {bytes: 16600710112}
      Qwen3.6-35B-A3B-UD-IQ3_XXS.gguf: {bytes: 13211155424}
      Qwen3.6-35B-A3B-UD-Q2_K_XL.gguf: {bytes: 12290628576}
      mmproj-F16.gguf: {bytes: 899283680}
      mmproj-BF16.gguf: {bytes: 902822624}
  unsloth/Qwen3.6-35B-A3B-MTP-GGUF:
    revision: 5bc3e238d916f48a861bac2f8a1990a0e9b7e98d
    drafts: true
    files:
      Qwen3.6-35B-A3B-UD-Q5_K_M.gguf: {bytes: 27087812896}
      Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf: {bytes: 22853663008}
      Qwen3.6-35B-A3B-UD-Q4_K_M.gguf: {bytes: 22663387424}
      Qwen3.6-35B-A3B-UD-IQ4_XS.gguf: {bytes: 18209036576}
      Qwen3.6-35B-A3B-UD-Q3_K_M.gguf: {bytes: 17104402720}
      Qwen3.6-35B-A3B-UD-IQ3_XXS.gguf: {bytes: 14069266720}
      mmproj-F16.gguf: {bytes: 899283680}  # the size of its namesake above

picks:
  - {recipe: qwen36-35b-12gb, gib: 12, repositories: &gguf [unsloth/Qwen3.6-35B-A3B-MTP-GGUF]}
  - {recipe: qwen36-35b-16gb, gib: 16, repositories: *gguf}
  - {recipe: qwen36-35b-24gb, gib: 24, repositories: *gguf}
  - {recipe: qwen36-35b-32gb, gib: 32, repositories: *gguf}
  - {recipe: qwen38-27b-team, aims: [throughput], repositories: [cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit]}
  - {recipe: gb10-nvfp4, hosts: spark, repositories: [nvidia/Qwen3.6-35B-A3B-NVFP4]}
  - {recipe: qwen36-35b-cpu, hosts: cpu, repositories: *gguf}
