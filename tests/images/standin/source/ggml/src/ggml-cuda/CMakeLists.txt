add_library(ggml-cuda MODULE ../ggml.c)
target_link_libraries(ggml-cuda -Wl,--no-as-needed -L/usr/local/cuda/lib64 -l:libcublas.so.12 -l:libcuda.so.1)
