version: 1
extends: qwen3-embedding
description: Qwen3-Reranker-0.6B on the CPU, llama.cpp; orders passages by how well they answer a query
# Other conversions may lack the classifier, and then score everything near zero.
model: ggml-org/Qwen3-Reranker-0.6B-Q8_0-GGUF
model_file: qwen3-reranker-0.6b-q8_0.gguf
task: rerank
served_names: [qwen3-reranker]
port: 8082
