# qwen36-35b-dual: Qwen3.6-35B-A3B on two cards of 16 GB, llama.cpp, drafting
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, QWENSTACK_API_KEY, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
name: qwenstack-qwen36-35b-dual
services:
  engine:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b12407
    command:
      - --hf-repo
      - unsloth/Qwen3.6-35B-A3B-MTP-GGUF
      - --hf-file
      - Qwen3.6-35B-A3B-UD-Q4_K_M.gguf
      - --no-mmproj
      - --alias
      - qwen3.6-35b-a3b
      - --host
      - "0.0.0.0"
      - --port
      - "8080"
      - --ctx-size
      - "131072"
      - --parallel
      - "1"
      - --n-gpu-layers
      - "999"
      - --batch-size
      - "2048"
      - --ubatch-size
      - "512"
      - --flash-attn
      - "on"
      - --cache-type-k
      - q8_0
      - --cache-type-v
      - q8_0
      - --reasoning-budget
      - "-1"
      - --spec-draft-n-max
      - "2"
      - --temp
      - "0.6"
      - --top-p
      - "0.95"
      - --presence-penalty
      - "0"
      - --top-k
      - "20"
      - --min-p
      - "0"
      - --repeat-penalty
      - "1.0"
      - --fit
      - "off"
      - --chat-template-kwargs
      - '{"preserve_thinking":true}'
      - --spec-type
      - draft-mtp
    environment:
      CUDA_DEVICE_ORDER: PCI_BUS_ID
      # Only gated and private models need it.
      HF_TOKEN: "${HF_TOKEN:-}"
      # null hands a variable on from your shell, if it is set.
      HF_ENDPOINT: null
      HF_HUB_OFFLINE: null
      # Unset or empty means no key.
      LLAMA_API_KEY: "${QWENSTACK_API_KEY:-}"
    # Published ports bypass ufw: set an API key before you bind beyond 127.0.0.1.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8036}:8080"
    networks:
      default:
        aliases:
          - qwen36-35b-dual
    volumes:
      # The model is downloaded once, into the standard Hugging Face cache. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}:/root/.cache/huggingface:z"
    deploy:
      resources:
        # Needs the NVIDIA Container Toolkit.
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities:
                - gpu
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
            timeout 10 curl -fsS --noproxy '*' http://127.0.0.1:8080/health || exit 1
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
        - sh
        - -c
        - |
          ticks() { grep -hs '^[0-9]* (llama' /proc/[0-9]*/stat | cut -d' ' -f14,15; }
          printf 'Authorization: Bearer %s' "$${LLAMA_API_KEY%%,*}" | curl -sS --noproxy '*' -H @- -o /dev/null "$$0$$1" &
          while sleep 0.2 && kill -0 $$! 2>/dev/null; do
            # A full queue can hold every HTTP thread. Then /health times out too, while the server computes.
            before=$$(ticks); curl -s -m 2 --noproxy '*' -o /dev/null "$$0/health"
            if [ $$? = 28 ] && [ "$$(ticks)" != "$$before" ]; then kill $$!; wait; exit 0; fi
          done
          wait $$!
        - http://127.0.0.1:8080
        - /lora-adapters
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
      io.qwenstack.stack: qwen36-35b-dual
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: llamacpp
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "131072"
      io.qwenstack.port: "8080"
