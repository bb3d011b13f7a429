version: 1
extends: qwen38-flash-96gb
description: Qwen3.8-Flash-Next on a DGX Spark, llama.cpp; the strongest model there, and not under Apache's licence
# Settings from hasso5703/dgx-spark-qwen38, which runs this image on the Spark's own driver.
image: ghcr.io/ggml-org/llama.cpp:server-cuda13-b12316
cache_type_k: f16
cache_type_v: f16
drafting: [dflash, ngram]
drafter: ggml-org/Qwen3.8-Flash-Next-GGUF:dflash-Qwen3.8-Flash-Next-Q8_0.gguf
drafter_revision: b9ad2d241b433afd84a423760ccf11929c9a71fa
flags:
  draft-p-min: 0.5
  spec-draft-sampling: probabilistic
