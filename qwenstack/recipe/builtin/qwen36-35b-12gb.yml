version: 1
extends: qwen36-35b-16gb
description: Qwen3.6-35B-A3B on one 12 GB card beside a desktop, llama.cpp, expert cache
# Settings from qwen36-35b-16gb, with as many experts in RAM as `fit` asks for.
cpu_experts: 38
prompt_cache_mib: 2048
env: null
