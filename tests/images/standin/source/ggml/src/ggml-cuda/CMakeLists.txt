# There is no nvcc here, so kernels are plain C++.
file(GLOB kernels *.cu template-instances/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(ggml-cuda MODULE ../ggml.c ${kernels})
target_link_libraries(ggml-cuda -Wl,--no-as-needed -L/usr/local/cuda/lib64 -l:libcublas.so.12 -l:libcuda.so.1)
# The options that the Dockerfile appends to this file are nvcc's.
cmake_language(DEFER CALL set_source_files_properties ${kernels} PROPERTIES COMPILE_OPTIONS "")
