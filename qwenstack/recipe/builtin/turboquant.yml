version: 1
description: Two mismatched cards (10 + 16 GB), the TurboQuant fork, 128K of context in a 3-bit V cache
engine: llamacpp
build: turboquant
model: unsloth/Qwen3.6-35B-A3B-GGUF
model_file: Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
model_context: 262144
served_names: [qwen36-35b-a3b]
port: 18084
context: 131072
parallel: 1
gpu_layers: 999
# In nvidia-smi's order. Reversed, the small card gets the large share.
tensor_split: [10, 16]
main_gpu: 0
batch_size: 2048
ubatch_size: 512
threads: 12
flash_attention: on
cache_type_k: q8_0
cache_type_v: turbo3
load_mode: mmap+mlock
thinking: false
flags:
  split-mode: layer
  kv-unified: true
  spec-type: none
  metrics: true
container:
  capabilities: [IPC_LOCK]
  ulimits: {memlock: -1}
