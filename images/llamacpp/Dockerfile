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
# this machine would load, plus AVX2 so that the image survives a move. `all` keeps them all.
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
        [ -z "$best" ] || sed -i -E "/${variant}x64\)/d" $list; \
    fi

# The host code of a kernel instance only launches it, so -O3 buys nothing there.
# An instance that mmq.cuh does not declare would be compiled a second time in mmq.cu.
RUN cd ggml/src/ggml-cuda 2>/dev/null || exit 0; \
    printf '\n%s\n' 'file(GLOB launchers template-instances/*.cu)' \
        'set_source_files_properties(${launchers} PROPERTIES COMPILE_OPTIONS -Xcompiler=-O1)' >>CMakeLists.txt; \
    if grep -qs '^extern DECL_MMQ_CASE(' mmq.cuh; then \
        sed -n 's/^DECL_MMQ_CASE(/\nextern &/p' template-instances/mmq-instance-*.cu >>mmq.cuh; \
    fi

# nvcc spends 4 s on the headers of each file, so small files are compiled in batches, to the same machine code.
# Only files that keep no state of their own qualify, and none that CMake lists by name. The kernel instances are
# long jobs already, so `KIND:N` makes batches of N / cores files, and of 8 at most. mmq's start last, so are smaller.
RUN batch() { \
        size=$1 list=$2 count=0; shift 2; \
        for file; do \
            [ -f "$file" ] && ! grep -qwF "${file##*/}" $list || continue; \
            [ $((count % size)) != 0 ] || into=${file%.*}.batch.${file##*.}; \
            count=$((count + 1)); \
            mv "$file" "$file.batched" && echo "#include \"${file##*/}.batched\"" >>"$into"; \
        done; \
    }; \
    if [ -d src/models ] && ! grep -q UNITY_BUILD src/CMakeLists.txt; then \
        batch 24 src/CMakeLists.txt $(grep -LE '^(static|namespace|using|struct|#define)' src/models/*.cpp); \
    fi; \
    cd ggml/src/ggml-cuda 2>/dev/null || exit 0; \
    batch 15 CMakeLists.txt $(printf '%s.cu ' acc add-id arange argmax clamp concat conv-transpose-1d conv2d \
        conv2d-transpose count-equal cross-entropy-loss diag diagmask fill gated_delta_net gla im2col mmf mmid norm \
        opt-step-adamw opt-step-sgd out-prod pad pad_reflect_1d pool2d quantize roll rope scale set snake softcap \
        solve_tri ssm-conv sumrows topk-moe tri tsembd unary upscale wkv); \
    batch 5 CMakeLists.txt argsort.cu cumsum.cu mean.cu ssm-scan.cu sum.cu; \
    for entry in fattn-mma-f16:32 fattn-tile:32 mmf:32 mmq:16; do \
        kind=${entry%:*} share=$((${entry#*:} / $(nproc))); \
        [ -f $kind.cuh ] && [ $share -gt 1 ] || continue; \
        printf '\n#pragma once\n' >>$kind.cuh; \
        batch $((share < 8 ? share : 8)) CMakeLists.txt template-instances/$kind-instance-*.cu; \
    done

# Files that CMake lists by name join its unity groups, which instantiate shared templates once for all members.
# On more than 4 cores those of common/ and the server would finish last, with the other cores idle.
RUN group() { \
        list=$1/CMakeLists.txt; [ -f $list ] && ! grep -q UNITY_BUILD $list || return 0; shift; \
        printf '\n%s\n' 'get_directory_property(targets BUILDSYSTEM_TARGETS)' \
            'set_target_properties(${targets} PROPERTIES UNITY_BUILD ${UNITY_GROUPS} UNITY_BUILD_MODE GROUP)' >>$list; \
        for members; do \
            echo "file(GLOB members $members)"; \
            echo "set_source_files_properties(\${members} PROPERTIES UNITY_GROUP ${members%%[!a-z-]*})"; \
        done >>$list; \
    }; \
    group tools/mtmd 'models/*.cpp' 'clip.cpp mtmd.cpp mtmd-audio.cpp mtmd-image.cpp'; \
    group src 'llama-kv-cache-*.cpp llama-memory*.cpp llama-model-*.cpp llama-quant.cpp' \
        'llama-grammar.cpp llama-sampler.cpp llama-vocab.cpp unicode.cpp' \
        'llama-adapter.cpp llama-arch.cpp llama-batch.cpp llama-chat.cpp llama-context.cpp llama-cparams.cpp \
        llama-graph.cpp llama-hparams.cpp llama-impl.cpp llama-io.cpp llama-mmap.cpp llama.cpp'; \
    [ "$(nproc)" -le 4 ] || exit 0; \
    group common 'chat-*.cpp json-*.cpp peg-parser.cpp' 'arg.cpp download.cpp hf-cache.cpp preset.cpp' \
        'jinja/lexer.cpp jinja/parser.cpp jinja/runtime.cpp jinja/string.cpp jinja/value.cpp' \
        'common.cpp console.cpp debug.cpp fit.cpp log.cpp ngram-*.cpp reasoning-budget.cpp regex-partial.cpp \
        sampling.cpp speculative.cpp'; \
    group tools/server 'server*.cpp'

# These targets only read options and speak HTTP. The libraries that they call for inference keep -O3.
RUN for target in cpp-httplib llama-server llama-server-impl llama-cli llama-cli-impl llama-bench llama-bench-impl; do \
        printf '\n%s\n' "if(TARGET $target)" "target_compile_options($target PRIVATE -O1)" 'endif()'; \
    done >>CMakeLists.txt

# The server embeds its web UI only once its libraries are linked, and would then compile alone on one core.
RUN list=tools/server/CMakeLists.txt; \
    [ ! -f $list ] || sed -i '1i set(CMAKE_ADD_CUSTOM_COMMAND_DEPENDS_EXPLICIT_ONLY ON)' $list

# Such as `70-real;86-real`: machine code only, no PTX. Empty leaves CUDA out.
ARG CUDA_DOCKER_ARCH=
# llama-server reports these, and the number picks the matching web UI.
ARG BUILD_NUMBER=0
ARG BUILD_COMMIT=unknown
ARG CMAKE_FLAGS=
ARG JOBS=
# Any new value compiles everything again and refreshes the compiler cache.
ARG CCACHE_RECACHE
# In depend mode a cache miss costs no second preprocessor run. The compilers run faster on huge pages, and when they
# need not keep a replaceable copy of every inline function.
# `balance` compresses GPU code 30 times faster than llama.cpp's choice, but only with -compress-all.
# In a source that has moved on, names may clash within a batch or group. Its files are then compiled one by one.
RUN --mount=type=cache,id=qwenstack-ccache,target=/root/.cache/ccache \
    export CCACHE_DIR="$HOME/.cache/ccache" CCACHE_DEPEND=1 \
        GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=33554432; \
    compile() { \
        cmake -S . -B ../build -G Ninja \
            -DCMAKE_BUILD_TYPE=Release \
            -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
            -DCMAKE_CXX_FLAGS="-fvisibility-inlines-hidden -fno-semantic-interposition" \
            -DCMAKE_CUDA_FLAGS_RELEASE="-Xcompiler=-O3 -Xfatbin=-compress-all -DNDEBUG" \
            -DGGML_CUDA_COMPRESSION_MODE=balance -DUNITY_GROUPS=$groups \
            -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined \
            -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON \
            -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_ALL_WARNINGS=OFF \
            -DLLAMA_BUILD_NUMBER="$BUILD_NUMBER" -DLLAMA_BUILD_COMMIT="$BUILD_COMMIT" \
            ${CUDA_DOCKER_ARCH:+-DGGML_CUDA=ON -DGGML_CUDA_NCCL=OFF "-DCMAKE_CUDA_ARCHITECTURES=$CUDA_DOCKER_ARCH"} \
            $CMAKE_FLAGS \
        && cmake --build ../build -j "${JOBS:-$(nproc)}" --target llama-server llama-cli llama-bench \
        && mv ../build/bin ../app; \
    }; \
    groups=ON; \
    while compile | tee ../compile.log; do \
        if grep -q '^FAILED: .*\.batch\.' ../compile.log && [ "$(find . -name '*.batch.c*' -print -delete)" ]; then \
            echo "A batch did not compile, so every file is now compiled by itself"; \
            find . -name '*.batched' | while read -r file; do mv "$file" "${file%.batched}"; done; \
        elif grep -q '^FAILED: .*/Unity/' ../compile.log && [ $groups = ON ]; then \
            echo "A unity group did not compile, so its files are now compiled one by one"; \
            groups=OFF; \
        else break; fi; \
    done; \
    [ -d ../app ] && rm -r ../build && find ../app -type f -exec strip --strip-unneeded {} +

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
