# qwen36-35b-spark: Qwen3.6-35B-A3B on a DGX Spark, vLLM, NVFP4 weights, drafting
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, QWENSTACK_API_KEY, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
name: qwenstack-qwen36-35b-spark
services:
  engine:
    image: vllm/vllm-openai:v0.28.0
    command:
      - nvidia/Qwen3.6-35B-A3B-NVFP4
      - --served-model-name
      - qwen3.6-35b-a3b
      - --host
      - "0.0.0.0"
      - --port
      - "8000"
      - --max-model-len
      - "262144"
      - --gpu-memory-utilization
      - "0.5"
      - --kv-cache-dtype
      - fp8
      - --max-num-seqs
      - "8"
      - --max-num-batched-tokens
      - "8192"
      - --no-enable-prefix-caching
      - --enable-prompt-tokens-details
      - --attention-backend
      - flashinfer
      - --enable-auto-tool-choice
      - --tool-call-parser
      - qwen3_coder
      - --reasoning-parser
      - qwen3
      - --trust-remote-code
      - --moe-backend
      - marlin
      - --async-scheduling
      - --load-format
      - fastsafetensors
      - --speculative-config
      - '{"method":"mtp","moe_backend":"triton","num_speculative_tokens":3}'
    environment:
      VLLM_NO_USAGE_STATS: "1"
      TRITON_CACHE_DIR: /root/.triton/cache
      NVIDIA_VISIBLE_DEVICES: all
      CUDA_MANAGED_FORCE_DEVICE_ALLOC: "1"
      PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
      VLLM_MARLIN_USE_ATOMIC_ADD: "1"
      TRITON_PTXAS_PATH: /usr/local/cuda/bin/ptxas
      OMP_NUM_THREADS: "4"
      # Only gated and private models need it.
      HF_TOKEN: "${HF_TOKEN:-}"
      # null hands a variable on from your shell, if it is set.
      HF_ENDPOINT: null
      HF_HUB_OFFLINE: null
      # Unset or empty means no key.
      VLLM_API_KEY: "${QWENSTACK_API_KEY:-}"
    # Published ports bypass ufw: set an API key before you bind beyond 127.0.0.1.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8888}:8000"
    networks:
      default:
        aliases:
          - qwen36-35b-spark
    volumes:
      # The model is downloaded once, into the standard Hugging Face cache. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}:/root/.cache/huggingface:z"
      # Compiled graphs. These caches are kept per image, so that a restart compiles nothing.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/vllm:/root/.cache/vllm:z"
      # FlashInfer's kernels.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/flashinfer:/root/.cache/flashinfer:z"
      # Triton's kernels.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/triton:/root/.triton:z"
      # What the driver compiles for a GPU that the image has no machine code for.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/nv:/root/.nv:z"
    deploy:
      resources:
        limits:
          memory: "100g"
        # Needs the NVIDIA Container Toolkit.
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities:
                - gpu
    # The engine's processes talk through shared memory.
    ipc: host
    # Takes effect only without `ipc: host`.
    shm_size: "64gb"
    # memlock lets the engine pin memory; -1 is no limit.
    ulimits:
      memlock: -1
      stack: 67108864
    # Passes a stop signal on, even while the model is still loading.
    init: true
    restart: unless-stopped
    healthcheck:
      # Once the engine has served, this ends it if it hangs. health.hang_after=0 leaves a plain check.
      test:
        - CMD
        - sh
        - -c
        - |
          start="$$(cat /proc/sys/kernel/random/boot_id) $$(cut -d' ' -f22 /proc/1/stat)"
          if [ "$$(cat /tmp/qwenstack-served 2>/dev/null)" != "$$start" ]; then
            timeout 10 python3 -c 'import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/health", timeout=5)' || exit 1
            echo "$$start" >/tmp/qwenstack-served
            exit 0
          fi
          end=$$(($$(date +%s) + 600))
          while left=$$((end - $$(date +%s))) && [ $$left -gt 0 ]; do
            timeout $$left "$$@" && exit 0
            sleep 1
          done
          echo "qwenstack: the engine made no progress for 600 s, so its health check ends it" >/proc/1/fd/2
          grep -qxE '(docker|podman)-init' /proc/1/comm && kill -9 -1
          exit 1
        - watchdog
        - python3
        - -c
        - |
          # Ends once vLLM is seen to be idle or to advance. Its /health says yes while the engine's own process hangs.
          import contextlib
          import http.client
          import json
          import os
          import re
          import sys
          import threading
          import time
          from pathlib import Path

          address, model, patience = sys.argv[1], sys.argv[2], float(sys.argv[3])
          idlers = Path("/tmp/qwenstack-idle-clients")


          def ask(path: str, body: object = None) -> str:
              headers = {"Authorization": "Bearer " + os.getenv("VLLM_API_KEY", ""), "Content-Type": "application/json"}
              with contextlib.closing(http.client.HTTPConnection(address)) as server:
                  server.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
                  response = server.getresponse()
                  if response.status == 503:
                      sys.exit("The engine is dead.")
                  return response.read().decode()


          def read(pattern: str) -> str:
              text = ""
              for path in Path("/").glob(pattern):
                  with contextlib.suppress(OSError):
                      text += path.read_text(errors="replace")
              return text


          def clients() -> "set[str]":
              return set(re.findall(rf":{int(address.rpartition(':')[2]):04X} (\S+) 01 ", read("proc/net/tcp*")))


          def counters() -> "list[str]":
              return re.findall(r"(?m)^vllm:.*", ask("/metrics"))


          ask("/health")
          # A request that a hung engine never took shows in no counter, only as an open connection.
          waiting, first, began = clients() - set(read(str(idlers)[1:]).split()), counters(), time.monotonic()
          has_work = re.search(r"num_requests_(running|waiting)\{.*\} [1-9]", "\n".join(first))
          # The last resort, since even one token takes a block of the cache.
          probe = threading.Thread(target=ask, args=("/v1/completions", {"model": model, "prompt": "Hi", "max_tokens": 1}))
          probe.daemon = True
          while first and (has_work or waiting & clients()) and counters() == first:
              if re.search(r"(?m)^(ninja|nvcc|cicc|ptxas|cc1plus)$$", read("proc/[0-9]*/comm")):
                  break  # a kernel is being compiled on first use
              if not probe.ident and time.monotonic() - began > patience:
                  probe.start()
              elif probe.ident and not probe.is_alive():
                  break
              time.sleep(1)
          if probe.ident:
              with contextlib.suppress(OSError):
                  idlers.write_text(" ".join(waiting))
        - "127.0.0.1:8000"
        - qwen3.6-35b-a3b
        - "300"
      interval: "30s"
      timeout: "610s"
      retries: 30
      # The first start downloads and loads the model.
      start_period: "900s"
    logging:
      driver: json-file
      options:
        max-size: "20m"
        max-file: "3"
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: qwen36-35b-spark
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: vllm
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "262144"
      io.qwenstack.port: "8000"
