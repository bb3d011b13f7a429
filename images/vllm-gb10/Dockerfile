# vLLM for the DGX Spark. The build context is a folder of patches, which may be empty.
ARG BASE_IMAGE=vllm/vllm-openai:v0.28.0
FROM ${BASE_IMAGE} AS unpatched

# The ptxas that comes with Triton may not know sm_121, so Triton is given the toolkit's.
ENV CUDA_MANAGED_FORCE_DEVICE_ALLOC=1 \
    NVIDIA_VISIBLE_DEVICES=all \
    OMP_NUM_THREADS=4 \
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True \
    TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas \
    VLLM_MARLIN_USE_ATOMIC_ADD=1 \
    VLLM_NO_USAGE_STATS=1

ARG PIP_PACKAGES=
RUN set -f; [ -z "$PIP_PACKAGES" ] || python3 -m pip install --no-cache-dir $PIP_PACKAGES

HEALTHCHECK --interval=30s --timeout=10s --retries=30 --start-period=900s \
    CMD ["python3", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=9)"]

# Patches are applied in name order, with paths as `git diff` writes them in vLLM's repository.
FROM unpatched
COPY . /opt/patches
RUN set -e; for file in /opt/patches/*.patch; do \
        [ -f "$file" ] || continue; \
        command -v patch >/dev/null \
            || { apt-get update && apt-get install -y --no-install-recommends patch && rm -rf /var/lib/apt/lists/*; }; \
        package=$(python3 -c 'import importlib.util as u; print(u.find_spec("vllm").submodule_search_locations[0])'); \
        patch --batch --forward -p1 -d "$package/.." -i "$file"; \
    done
