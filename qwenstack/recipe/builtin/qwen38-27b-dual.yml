version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B on two cards of 16 GB, llama.cpp, tensor split, drafting
# Settings from the rows for two RTX 5060 Ti in sudoingX/qwen38-mtp.
flags:
  split-mode: tensor
container:
  gpu_count: 2
  # The cards talk through NCCL, which can need more shared memory than Docker gives.
  shm_size: 1gb
