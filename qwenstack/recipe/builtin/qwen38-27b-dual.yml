version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B on two cards of 16 GB, llama.cpp, drafting
# The cards take whole layers. The tensor split is faster, but is reported to crash; `tune` tries it with a soak.
container:
  gpu_count: 2
  # In that mode the cards talk through NCCL, which can need more shared memory than Docker gives.
  shm_size: 1gb
