# The shape is that of the GGUFs' metadata. With the n-gram table, it gives the Hub's count of 180 billion parameters.
# File sizes are from public download pins. No benchmark has been published for any of these quants.
version: 1
title: Qwen3.8-Flash-Next
licence: qwen-community-1.0
family: Qwen3.8

scores:
  coding: {value: 86.1, benchmark: Terminal-Bench 2.1, source: Artificial Analysis, date: 2026-12-31}
  chat: {value: 39.9, benchmark: Intelligence Index, source: Artificial Analysis, date: 2026-12-31}

config:
  model_type: qwen4_exp
  num_hidden_layers: 48
  full_attention_interval: 4
  hidden_size: 2560
  num_attention_heads: 24
  num_key_value_heads: 2
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 48
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  num_experts: 512
  num_experts_per_tok: 10
  moe_intermediate_size: 640
  hc_count: 4
  hc_lowrank: 320
  indexer_head_dim: 128
  indexer_budget: 2048
  ple_layer_ids: [2]
  ngram_vocab_size_base: 20000000
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.8-Flash-Next: {bytes: 359999962918}  # worked out: two bytes for each parameter
vision_bytes: 904004000

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.8-Flash-Next-GGUF:
    revision: d96201194f103c906994f283f504209dc8d2a10c
    files:
      UD-Q4_K_XL/Qwen3.8-Flash-Next-UD-Q4_K_XL-00001-of-00004.gguf: {bytes: 10946618, table: 28800138432}
      UD-Q4_K_XL/Qwen3.8-Flash-Next-UD-Q4_K_XL-00002-of-00004.gguf: {bytes: 49720539552}
      UD-Q4_K_XL/Qwen3.8-Flash-Next-UD-Q4_K_XL-00003-of-00004.gguf: {bytes: 32803030176}
      UD-Q4_K_XL/Qwen3.8-Flash-Next-UD-Q4_K_XL-00004-of-00004.gguf: {bytes: 28800138432}
      UD-IQ4_XS/Qwen3.8-Flash-Next-UD-IQ4_XS-00001-of-00004.gguf: {bytes: 10946618, table: 28800138432}
      UD-IQ4_XS/Qwen3.8-Flash-Next-UD-IQ4_XS-00002-of-00004.gguf: {bytes: 49604491008}
      UD-IQ4_XS/Qwen3.8-Flash-Next-UD-IQ4_XS-00003-of-00004.gguf: {bytes: 15256783680}
      UD-IQ4_XS/Qwen3.8-Flash-Next-UD-IQ4_XS-00004-of-00004.gguf: {bytes: 28800138432}
      UD-IQ3_XXS/Qwen3.8-Flash-Next-UD-IQ3_XXS-00001-of-00004.gguf: {bytes: 10946618, table: 28800138432}
      UD-IQ3_XXS/Qwen3.8-Flash-Next-UD-IQ3_XXS-00002-of-00004.gguf: {bytes: 49946027488}
      UD-IQ3_XXS/Qwen3.8-Flash-Next-UD-IQ3_XXS-00003-of-00004.gguf: {bytes: 4869325888}
      UD-IQ3_XXS/Qwen3.8-Flash-Next-UD-IQ3_XXS-00004-of-00004.gguf: {bytes: 28800138432}
      mmproj-F16.gguf: {bytes: 904004000}

drafters:
  ggml-org/Qwen3.8-Flash-Next-GGUF:dflash-Qwen3.8-Flash-Next-Q8_0.gguf: 652101152

picks:
  # Nobody has published a speed for stock llama.cpp with this model's experts in RAM.
  - {recipe: qwen38-flash-96gb, needs_whole: true, repositories: &gguf [unsloth/Qwen3.8-Flash-Next-GGUF]}
  - {recipe: qwen38-flash-spark, hosts: spark, repositories: *gguf}
