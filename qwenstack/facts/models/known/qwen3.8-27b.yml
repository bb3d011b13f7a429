# The shape and the checkpoints are from vLLM's recipe for the model. File sizes are from public download pins. Unsloth
# requantises under the same names, which has added up to 120 MB, so a size from an older revision names it.
version: 1
title: Qwen3.8-27B
licence: apache-2.0
family: Qwen3.8

scores:
  coding: {value: 79.8, benchmark: Terminal-Bench 2.1, source: Artificial Analysis, date: 2026-12-31}
  chat: {value: 33.9, benchmark: Intelligence Index, source: Artificial Analysis, date: 2026-12-31}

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
  Qwen/Qwen3.8-27B: {bytes: 55563006776}
  Qwen/Qwen3.8-27B-FP8: {bytes: 30866866928}
  Inferact/Qwen3.8-27B-NVFP4: {bytes: 26381249312}
  unsloth/Qwen3.8-27B-NVFP4: {bytes: 23400000000}  # from a user's report
  RedHatAI/Qwen3.8-27B-INT4:
    bytes: 19456000000
    loss: {percent: 1.5, benchmark: its weakest benchmark, source: its maker, date: 2026-09-24}
vision_bytes: 927607488

gguf_header_bytes: 11000000
gguf:
  unsloth/Qwen3.8-27B-GGUF:
    revision: 4af51b3542f775b0a8e4b310bfb3f17e01c306c9
    drafts: true
    files:
      Qwen3.8-27B-Q8_0.gguf: {bytes: 29047086048}  # as of 4ca72078
      Qwen3.8-27B-UD-Q6_K_XL.gguf: {bytes: 25299061664}  # as of 4ca72078
      Qwen3.8-27B-UD-Q5_K_XL.gguf: {bytes: 20876938144}  # as of 4ca72078
      Qwen3.8-27B-UD-Q5_K_M.gguf: {bytes: 19870878624}
      Qwen3.8-27B-UD-Q4_K_XL.gguf: {bytes: 17559178144}  # as of 4ca72078
      Qwen3.8-27B-UD-Q4_K_M.gguf:
        bytes: 16564259744
        loss: {percent: 0, benchmark: Terminal-Bench 2.1, source: Quesma, date: 2026-11-10}
      Qwen3.8-27B-UD-IQ4_XS.gguf: {bytes: 14352911264}
      Qwen3.8-27B-UD-Q3_K_XL.gguf: {bytes: 13146393504}
      Qwen3.8-27B-UD-IQ3_XXS.gguf: {bytes: 10934860704}  # as of 4ca72078
      Qwen3.8-27B-UD-Q2_K_XL.gguf:
        bytes: 9948666784
        loss: {percent: 9.6, benchmark: Terminal-Bench 2.1, source: Quesma, date: 2026-11-10}
      mmproj-F16.gguf: {bytes: 927607488}
      mmproj-BF16.gguf: {bytes: 931146432}
  ISTA-DASLab/Qwen3.8-27B-GSQ-RCO-GGUF:
    revision: d562806dbafae37109975e970aae91b43e73b440
    drafts: true
    files:
      Qwen3.8-27B-GSQ-RCO-IQ3_S-mtp.gguf:
        bytes: 12120016960
        loss: {percent: 0, benchmark: LiveCodeBench v6, source: its maker, date: 2026-09-02}
      Qwen3.8-27B-GSQ-RCO-IQ3_XXS-mtp.gguf:
        bytes: 10442827840
        loss: {percent: 1.3, benchmark: LiveCodeBench v6, source: its maker, date: 2026-09-02}

drafters:
  incoai/Qwen3.8-27B-DFlash2: 3850000000  # this and the next are rounded
  incoai/Qwen3.8-27B-DFlash2-GGUF:Q4_K_M: 1100000000

picks:
  # Not qwen38-27b-12gb, whose 4-bit cache the score would not see.
  - recipe: qwen38-27b-16gb
    gib: 16
    repositories: &gguf [unsloth/Qwen3.8-27B-GGUF, ISTA-DASLab/Qwen3.8-27B-GSQ-RCO-GGUF]
  - {recipe: qwen38-27b-24gb, gib: 24, repositories: *gguf}
  - {recipe: qwen38-27b-32gb, gib: 32, repositories: *gguf}
  - {recipe: qwen38-27b-team, aims: [throughput], repositories: [RedHatAI/Qwen3.8-27B-INT4]}
  - {recipe: qwen38-27b-spark-gguf, hosts: spark, repositories: *gguf}
  - {recipe: qwen38-27b-spark, hosts: spark, repositories: [unsloth/Qwen3.8-27B-NVFP4]}
