version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B on a DGX Spark, llama.cpp, drafting with the prompt cache on, for agents
# Settings from qwen38-27b-24gb, on the image of qwen38-flash-spark.
image: ghcr.io/ggml-org/llama.cpp:server-cuda13-b12316
context: 262144
load_mode: none
