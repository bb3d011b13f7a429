find_program(CCACHE ccache)
if (CCACHE)
    set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ccache)
endif()

add_library(ggml SHARED ggml.c)

function(ggml_add_cpu_backend_variant name)
    add_library(ggml-cpu-${name} MODULE ggml.c)
    add_dependencies(ggml ggml-cpu-${name})
endfunction()

ggml_add_cpu_backend_variant(x64)
ggml_add_cpu_backend_variant(haswell SSE42 AVX AVX2)

if (GGML_CUDA)
    add_subdirectory(ggml-cuda)
    add_dependencies(ggml ggml-cuda)
endif()
