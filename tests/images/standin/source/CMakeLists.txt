# llama.cpp's shape in a few lines. The programs print the CMake arguments that built them.
cmake_minimum_required(VERSION 3.20)

get_cmake_property(names CACHE_VARIABLES)
foreach(name ${names})
    string(APPEND RECORD "${name}=${${name}}\\n")
endforeach()

project(standin C CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(STRINGS cache-types.txt CACHE_TYPES)

add_subdirectory(ggml/src)
add_subdirectory(src)
configure_file(program.c.in program.c @ONLY)
foreach(program llama-server llama-cli llama-bench llama-quantize)
    add_executable(${program} ${CMAKE_BINARY_DIR}/program.c)
    target_link_libraries(${program} ggml llama)
endforeach()
