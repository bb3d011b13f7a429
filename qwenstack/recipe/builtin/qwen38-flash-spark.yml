version: 1
extends: qwen38-flash-96gb
description: Qwen3.8-Flash-Next on a DGX Spark, llama.cpp; the strongest model there, and not under Apache's licence
# Settings from hasso5703/dgx-spark-qwen38, which runs this image on the Spark's own driver.
image: ghcr.io/ggml-org/llama.cpp:server-cuda13-b12316
cache_type_k: f16
cache_type_v: f16
