version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-Flash-Next on 96 GB of GPU memory, llama.cpp; a 111 GB download, and not under Apache's licence
# Settings from qwen38-flash-spark's source, with an 8-bit cache.
model: unsloth/Qwen3.8-Flash-Next-GGUF
model_file: UD-Q4_K_XL/Qwen3.8-Flash-Next-UD-Q4_K_XL-00001-of-00004.gguf
# Unsloth has cut these files anew before, under other names.
revision: d96201194f103c906994f283f504209dc8d2a10c
model_context: 262144
served_names: [qwen3.8-flash-next]
port: 8039
context: 262144
load_mode: none
speculative_tokens: 0
prompt_cache_mib: 2048
flags:
  # The n-gram table of 27 GiB stays on disk. Loaded, it would exhaust a machine of 128 GB.
  lazy-mode: on
  repack: false
