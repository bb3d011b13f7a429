version: 1
title: Qwen3.6-27B
licence: apache-2.0
family: Qwen3.6-27B

config:
  model_type: qwen3_5
  num_hidden_layers: 64
  full_attention_interval: 4
  hidden_size: 5120
  num_attention_heads: 24
  num_key_value_heads: 4
  head_dim: 256
  linear_num_key_heads: 16
  linear_num_value_heads: 48
  linear_key_head_dim: 128
  linear_value_head_dim: 128
  linear_conv_kernel_dim: 4
  intermediate_size: 17408
  mtp_num_hidden_layers: 1
  vocab_size: 248320
  max_position_embeddings: 262144

checkpoints:
  Qwen/Qwen3.6-27B: {bytes: 55600000000}
  Qwen/Qwen3.6-27B-FP8: {bytes: 30900000000}
  nvidia/Qwen3.6-27B-NVFP4: {bytes: 21900000000}
vision_bytes: 927607488

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.6-27B-GGUF:
    files:
      Qwen3.6-27B-Q4_K_M.gguf: {bytes: 16817244384}
      Qwen3.6-27B-Q3_K_M.gguf: {bytes: 13586217184}
  unsloth/Qwen3.6-27B-MTP-GGUF:
    revision: 5cb35eb3dcbf52dbce5f87dbc64df6aaffadcace
    drafts: true
    files:
      Qwen3.6-27B-UD-Q4_K_XL.gguf: {bytes: 17909097600}
      Qwen3.6-27B-Q4_K_M.gguf: {bytes: 17106773120}
      Qwen3.6-27B-IQ4_XS.gguf: {bytes: 15705859200}
