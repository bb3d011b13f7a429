# desktop-16gb: One 16 GB card that also drives a desktop, llama.cpp, some experts in RAM
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, QWENSTACK_API_KEY, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
name: qwenstack-desktop-16gb
services:
  engine:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b9246
    command: [--hf-repo, unsloth/Qwen3.6-35B-A3B-GGUF,
      --hf-file, Qwen3.6-35B-A3B-UD-Q4_K_M.gguf,
      --no-mmproj,
      --alias, qwen3.6-35b-a3b,
      --host, "0.0.0.0",
      --port, "8080",
      --ctx-size, "128000",
      --parallel, "1",
      --fit-target, "1536",
      --batch-size, "2048",
      --ubatch-size, "2048",
      --threads, "10",
      --flash-attn, "on",
      --cache-type-k, q8_0,
      --cache-type-v, q8_0,
      --threads-batch, "10",
      --reasoning-budget, "-1",
      --fit-ctx, "128000",
      --no-mmap,
      --mlock,
      --temp, "0.6",
      --top-p, "0.95",
      --presence-penalty, "0",
      --top-k, "20",
      --min-p, "0",
      --repeat-penalty, "1.0",
      --fit, "on",
      --chat-template-kwargs, '{"preserve_thinking":true}']
    environment:
      CUDA_DEVICE_ORDER: PCI_BUS_ID
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
      LLAMA_API_KEY: "${QWENSTACK_API_KEY:-}" # Unset or empty means no key.
    # Published ports bypass ufw: set an API key before you bind beyond 127.0.0.1.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8033}:8080"
    networks: {default: {aliases: [desktop-16gb]}}
    volumes:
      # The model is downloaded once, into the standard Hugging Face cache. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}:/root/.cache/huggingface:z"
    configs:
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
      - {source: engine-probe, target: /etc/qwenstack/probe.sh}
    deploy:
      resources:
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
    # memlock lets the engine pin memory.
    ulimits: {memlock: -1}
    cap_add: [IPC_LOCK]
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    healthcheck:
      test: [CMD, sh, /etc/qwenstack/watch.sh, "600", sh, /etc/qwenstack/probe.sh, "8080", gpu]
      interval: "30s"
      timeout: "10s"
      retries: 3
      start_period: "1710s" # The first start downloads and loads the model.
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: desktop-16gb
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: llamacpp
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "128000"
      io.qwenstack.port: "8080"
      io.qwenstack.files: "4e9d89c7a737" # Changes with the scripts, so that new ones are applied.
configs:
  engine-watch:
    content: |
      # Runs a probe, which exits with 124 on a stall. After $$1 seconds of failures this ends the engine, and Docker restarts it.
      limit=$$1 stamp=/tmp/qwenstack-start-$$(cut -d' ' -f22 /proc/1/stat) now=$$(cut -d. -f1 /proc/uptime); shift
      "$$@" && { true >"$$stamp"; exit 0; }
      [ $$? = 124 ] || [ -e "$$stamp" ] || exit 1  # it is still loading
      [ -s "$$stamp" ] || echo "$$now" >"$$stamp"
      [ $$((now - $$(cat "$$stamp"))) -ge "$$limit" ] && grep -qxE '(docker|podman)-init' /proc/1/comm || exit 1
      echo "qwenstack: the engine made no progress for $$limit s, so its health check ends it" >/proc/1/fd/2
      kill -KILL $$(grep -ls '^PPid:.1$$' /proc/[0-9]*/status | cut -d/ -f3); exit 1
  engine-probe:
    content: |
      # Passes while llama-server's inference loop is idle or advances. Its /health alone says yes while that loop hangs.
      port=$$1 device=$$2 sleeps=$$3
      loops() { for process in /proc/[0-9]*; do grep -hs '^[0-9]* (llama' "$$process/task/$${process#/proc/}/stat"; done; }
      ask_loop() { printf 'Authorization: Bearer %s' "$${LLAMA_API_KEY%%,*}" | curl --noproxy '*' -H @- "http://127.0.0.1:$$1/lora-adapters"; }
      curl -fsS -m 3 --noproxy '*' "http://127.0.0.1:$$port/health"; health=$$?
      [ $$health = 0 ] || [ $$health = 28 ] || exit 1  # 28 is a timeout, which a full queue causes too
      # The loop answers that route between two batches. A question that is still open is one from an earlier check.
      if ! grep -qs '/lora-adapter[s]' /proc/[0-9]*/cmdline; then
        # A question would wake a server that sleeps, so then only the busy ones are asked.
        [ "$$sleeps" ] && port=$$(loops | grep -v ') S ' | while read -r pid _; do sed 's/.*--port.\([0-9]*\).*/\1 /' "/proc/$$pid/cmdline"; done)
        for each in $$port; do ask_loop "$$each" >/dev/null 2>&1 & done
        [ $$health = 0 ] && exit 0
      fi
      # A slow batch reads from disk (field 12) or computes (14 and 15). But a loop that waits for a hung GPU computes too.
      fields=12,14,15; [ "$$device" = gpu ] && [ $$health = 0 ] && fields=12
      before=$$(loops | cut -d' ' -f$$fields); sleep 1
      [ "$$(loops | cut -d' ' -f$$fields)" != "$$before" ] || exit 124
