# Takes the arguments that the fork's file takes and, like it, builds everything and ships no llama-bench.
ARG BASE_CUDA_DEV_CONTAINER
ARG BASE_CUDA_RUN_CONTAINER

FROM ${BASE_CUDA_DEV_CONTAINER} AS build
ARG CUDA_DOCKER_ARCH
WORKDIR /app
COPY . .
RUN cmake -B build -G Ninja -DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=$CUDA_DOCKER_ARCH && cmake --build build

FROM ${BASE_CUDA_RUN_CONTAINER} AS server
COPY --from=build /usr/local/cuda/lib64/libcublas* /app/build/bin/*.so /app/build/bin/llama-server /app/
ENV LD_LIBRARY_PATH=/app
ENTRYPOINT ["/app/llama-server"]
