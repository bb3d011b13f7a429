file(GLOB models models/*.cpp)
add_library(llama SHARED ../ggml/src/ggml.c ${models})
