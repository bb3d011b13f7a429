version: 1
extends: qwen36-35b-24gb
description: Qwen3.6-35B-A3B on two cards of 16 GB, llama.cpp, drafting
# Settings from qwen36-35b-24gb. The cards take whole layers, as no report shows this model gaining from a tensor split.
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
ubatch_size: 512
container:
  gpu_count: 2
