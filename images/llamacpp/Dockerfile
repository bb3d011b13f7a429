# llama.cpp or a fork of it, compiled unchanged. The build context is the source tree.
ARG BUILD_IMAGE=nvidia/cuda:12.8.1-devel-ubuntu24.04
ARG RUNTIME_IMAGE=ubuntu:24.04

FROM ${BUILD_IMAGE} AS toolchain
# Any value adds the Vulkan back end.
ARG VULKAN=
RUN packages="ca-certificates ccache cmake g++ libssl-dev ninja-build ${VULKAN:+glslc libvulkan-dev spirv-headers}"; \
    dpkg -s $packages >/dev/null 2>&1 \
    || { apt-get update && apt-get install -y --no-install-recommends $packages && rm -rf /var/lib/apt/lists/*; }

FROM toolchain AS compile
WORKDIR /src
COPY . .
# Such as `70-real;86-real`: machine code only, no PTX. Empty leaves CUDA out.
ARG CUDA_DOCKER_ARCH=
ARG BUILD_NUMBER=0 BUILD_COMMIT=unknown CMAKE_FLAGS= JOBS=
# Any new value compiles everything again and refreshes the compiler cache.
ARG CCACHE_RECACHE
# Arm gets one CPU back end, because the full set needs gcc 14.
RUN --mount=type=cache,id=qwenstack-ccache,target=/root/.cache/ccache \
    export CCACHE_DIR="$HOME/.cache/ccache" CCACHE_DEPEND=1; \
    cpu=-DGGML_CPU_ALL_VARIANTS=ON; [ "$(uname -m)" != aarch64 ] || cpu=-DGGML_CPU_ARM_ARCH=armv8.2-a+dotprod+fp16; \
    cmake -S . -B ../build -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON $cpu \
        -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF \
        -DLLAMA_BUILD_NUMBER="$BUILD_NUMBER" -DLLAMA_BUILD_COMMIT="$BUILD_COMMIT" \
        ${CUDA_DOCKER_ARCH:+-DGGML_CUDA=ON -DGGML_CUDA_NCCL=OFF "-DCMAKE_CUDA_ARCHITECTURES=$CUDA_DOCKER_ARCH"} \
        ${VULKAN:+-DGGML_VULKAN=ON} $CMAKE_FLAGS \
    && cmake --build ../build -j "${JOBS:-$(nproc)}" --target llama-server llama-cli llama-bench \
    && mv ../build/bin ../app && rm -r ../build && find ../app -type f -exec strip --strip-unneeded {} +

# The CUDA libraries that the binaries load. The driver's own comes from the host.
FROM compile AS cuda-libraries
RUN mkdir /libraries && ldd /app/libggml-cuda.so | awk '$3 ~ /cuda|nccl/ && $1 !~ /^libcuda\.so/ { print $3 }' \
    | xargs -r cp -L -t /libraries

FROM ${RUNTIME_IMAGE} AS runtime
RUN packages="ca-certificates curl libgomp1"; dpkg -s $packages >/dev/null 2>&1 \
    || { apt-get update && apt-get install -y --no-install-recommends $packages && rm -rf /var/lib/apt/lists/*; }
ENV LLAMA_ARG_HOST=0.0.0.0 LLAMA_ARG_PORT=8080
WORKDIR /app
HEALTHCHECK --start-period=15m CMD ["sh", "-c", "curl -fsS http://127.0.0.1:$LLAMA_ARG_PORT/health"]
ENTRYPOINT ["/app/llama-server"]

FROM runtime AS cpu-server
COPY --from=compile /app /app

FROM runtime AS vulkan-server
RUN apt-get update && apt-get install -y --no-install-recommends mesa-vulkan-drivers && rm -rf /var/lib/apt/lists/*
COPY --from=compile /app /app

FROM runtime AS cuda-server
# Such as `cuda>=12.8`. With it an older driver stops the container; without it llama.cpp would run on the CPU.
ARG DRIVER_REQUIREMENT=
ENV NVIDIA_REQUIRE_CUDA=${DRIVER_REQUIREMENT} NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib:/opt/cuda
COPY --from=cuda-libraries /libraries /opt/cuda
COPY --from=compile /app /app
