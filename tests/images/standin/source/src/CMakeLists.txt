add_library(llama SHARED ../ggml/src/ggml.c)
