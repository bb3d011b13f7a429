# llama.cpp or a fork of it. The build context is the source tree; docker-bake.hcl sets the arguments.
# No syntax line, heredoc or named context is used, so Docker 20.10 builds this without a download.
ARG BUILD_IMAGE=nvidia/cuda:12.8.1-devel-ubuntu24.04
ARG RUNTIME_IMAGE=ubuntu:24.04

# The distribution's own gcc suits every CUDA release that is published for it.
# A base that has the packages already needs no network.
FROM ${BUILD_IMAGE} AS toolchain
RUN packages="ca-certificates ccache cmake g++ libssl-dev ninja-build"; \
    dpkg -s $packages >/dev/null 2>&1 \
    || { apt-get update && apt-get install -y --no-install-recommends $packages && rm -rf /var/lib/apt/lists/*; }

# benchmarks/cuda_build.py runs this stage's commands outside Docker, so their paths are relative.
FROM toolchain AS compile
WORKDIR /src
COPY . .

# ggml compiles its CPU back end once for each of 14 x86 generations, and loads one. `host` keeps the one that
# this machine would load, plus AVX2 and plain x86-64 so that the image runs anywhere. `all` keeps them all.
# Arm's SME variants need gcc 14.
ARG CPU_VARIANTS=host
RUN list=ggml/src/CMakeLists.txt; [ -f $list ] || exit 0; \
    variant='^ *ggml_add_cpu_backend_variant\('; \
    gcc -march=armv9.2-a+sme -E - </dev/null >/dev/null 2>&1 || sed -i -E "/${variant}.* SME\)/d" $list; \
    if [ "$CPU_VARIANTS" = host ]; then \
        flags=$(grep -m1 '^flags' /proc/cpuinfo | sed 's/_//g; s/avx512f /avx512 /'); \
        best=$(sed -n -E "s/${variant}(.* SSE42.*)\).*/\1/p" $list | tr -d _ | while read -r name needs; do \
            for need in $needs; do echo "$flags" | grep -qiw "$need" || continue 2; done; \
            echo "$(echo "$needs" | wc -w) $name"; \
        done | sort -n | tail -n 1 | cut -d ' ' -f 2); \
        sed -i -E "/${variant}.* SSE42/{/\((haswell|${best:-haswell}) /!d}" $list; \
    fi

# Such as `70-real;86-real`: machine code only, no PTX. Empty leaves CUDA out.
ARG CUDA_DOCKER_ARCH=
# llama-server reports these, and the number picks the matching web UI.
ARG BUILD_NUMBER=0
ARG BUILD_COMMIT=unknown
ARG CMAKE_FLAGS=
ARG JOBS=
# Any new value compiles everything again and refreshes the compiler cache.
ARG CCACHE_RECACHE
# In depend mode a cache miss costs no second preprocessor run.
RUN --mount=type=cache,id=qwenstack-ccache,target=/root/.cache/ccache \
    export CCACHE_DIR="$HOME/.cache/ccache" CCACHE_DEPEND=1 \
    && cmake -S . -B ../build -G Ninja \
        -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined \
        -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON \
        -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_ALL_WARNINGS=OFF \
        -DLLAMA_BUILD_NUMBER="$BUILD_NUMBER" -DLLAMA_BUILD_COMMIT="$BUILD_COMMIT" \
        ${CUDA_DOCKER_ARCH:+-DGGML_CUDA=ON -DGGML_CUDA_NCCL=OFF "-DCMAKE_CUDA_ARCHITECTURES=$CUDA_DOCKER_ARCH"} \
        $CMAKE_FLAGS \
    && cmake --build ../build -j "${JOBS:-$(nproc)}" --target llama-server llama-cli llama-bench \
    && mv ../build/bin ../app && rm -r ../build \
    && find ../app -type f -exec strip --strip-unneeded {} +

# The CUDA libraries that the binaries load. The driver's own comes from the host.
FROM compile AS cuda-libraries
RUN mkdir /libraries \
    && ldd /app/libggml-cuda.so | awk '$3 ~ /cuda|nccl/ && $1 !~ /^libcuda\.so/ { print $3 }' \
    | xargs -r cp -L -t /libraries

FROM ${RUNTIME_IMAGE} AS runtime
RUN packages="ca-certificates curl libgomp1"; \
    dpkg -s $packages >/dev/null 2>&1 \
    || { apt-get update && apt-get install -y --no-install-recommends $packages && rm -rf /var/lib/apt/lists/*; }
ENV LLAMA_ARG_HOST=0.0.0.0 LLAMA_ARG_PORT=8080
WORKDIR /app
HEALTHCHECK --start-period=15m CMD ["sh", "-c", "curl -fsS http://127.0.0.1:$LLAMA_ARG_PORT/health"]
ENTRYPOINT ["/app/llama-server"]

FROM runtime AS cpu-server
COPY --from=compile /app /app

FROM runtime AS cuda-server
# Such as `cuda>=12.8`. With it an older driver stops the container; without it llama.cpp would run on the CPU.
ARG DRIVER_REQUIREMENT=
ENV NVIDIA_REQUIRE_CUDA=${DRIVER_REQUIREMENT} \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib:/opt/cuda
# A layer of their own, so that a rebuild pushes only /app.
COPY --from=cuda-libraries /libraries /opt/cuda
COPY --from=compile /app /app
