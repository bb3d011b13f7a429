version: 1
extends: qwen36-35b-24gb
description: Qwen3.6-35B-A3B, whole on one 32 GB card, llama.cpp, drafting
# Settings from qwen36-35b-24gb, grown by `fit` to a larger quant and the model's whole context.
model_file: Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf
context: 262144
drafting: [mtp, ngram]
