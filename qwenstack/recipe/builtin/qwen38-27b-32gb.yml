version: 1
extends: qwen38-27b-24gb
description: Qwen3.8-27B, whole on one 32 GB card, llama.cpp, drafting
# Settings from the RTX 5090 rows of sudoingX/qwen38-mtp, where faster cards gain from longer drafts.
model_file: Qwen3.8-27B-UD-Q5_K_M.gguf
context: 196608
drafting: [mtp, ngram]
speculative_tokens: 7
