# qwen3-reranker: Qwen3-Reranker-0.6B on the CPU, llama.cpp; orders passages by how well they answer a query
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
# Clients need QWENSTACK_API_KEY, or else the key that the stack makes: docker compose -f FILE exec engine cat /run/qwenstack/key
name: qwenstack-qwen3-reranker
services:
  engine:
    image: ghcr.io/ggml-org/llama.cpp:server-b12464
    command: [--hf-repo, ggml-org/Qwen3-Reranker-0.6B-Q8_0-GGUF,
      --hf-file, qwen3-reranker-0.6b-q8_0.gguf,
      --no-mmproj,
      --alias, qwen3-reranker,
      --host, "0.0.0.0",
      --port, "8080",
      --ctx-size, "2048",
      --parallel, "1",
      --batch-size, "2048",
      --ubatch-size, "2048",
      --cache-ram, "0",
      --rerank,
      --api-key-file, /run/qwenstack/key]
    environment:
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
      LLAMA_API_KEY: "${QWENSTACK_API_KEY:-}" # Without it, the kept key serves.
    # Published ports bypass ufw.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8082}:8080"
    networks: {default: {aliases: [qwen3-reranker]}}
    depends_on: {key: {condition: service_completed_successfully}}
    volumes:
      # The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}/hub:/root/.cache/huggingface/hub:z"
      - key:/run/qwenstack:ro
    configs:
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
      - {source: engine-probe, target: /etc/qwenstack/probe.sh}
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    healthcheck:
      test: [CMD, sh, /etc/qwenstack/watch.sh, "600", sh, /etc/qwenstack/probe.sh, "8080", cpu]
      interval: "5s"
      timeout: "10s"
      retries: 10
      start_period: "400s" # The first start downloads and loads the model.
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: qwen3-reranker
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: llamacpp
      io.qwenstack.model: qwen3-reranker
      io.qwenstack.task: rerank
      io.qwenstack.context: "2048"
      io.qwenstack.port: "8080"
      io.qwenstack.files: "1b43121b3a59" # Changes with the scripts, so that new ones are applied.
  key:
    image: ghcr.io/ggml-org/llama.cpp:server-b12464
    # Runs for a moment before the engine, so that the stack is never open.
    entrypoint: [sh, /etc/qwenstack/make.sh, "${COMPOSE_PROJECT_NAME}", engine, "${QWENSTACK_API_KEY:+exported}"]
    user: "0" # The volume is root's.
    network_mode: none
    volumes:
      - key:/run/qwenstack
    configs: [{source: key-make, target: /etc/qwenstack/make.sh}]
    labels: {io.qwenstack.stack: qwen3-reranker, io.qwenstack.role: key, io.qwenstack.format: "1"}
volumes:
  key:
    labels: {io.qwenstack.stack: qwen3-reranker, io.qwenstack.role: key, io.qwenstack.format: "1"}
configs:
  engine-watch:
    content: |
      # Runs a probe. After $$1 seconds of failures it ends the engine, and Docker starts that again.
      limit=$$1
      shift
      stamp=/tmp/qwenstack-start-$$(cut -d' ' -f22 /proc/1/stat)  # holds the time of the first failure
      now=$$(cut -d. -f1 /proc/uptime)
      "$$@"
      case $$? in
        0) true >"$$stamp"; exit 0 ;;
        124) ;;  # the probe saw no progress
        *) [ -e "$$stamp" ] || exit 1 ;;  # the engine has not served yet
      esac
      [ -s "$$stamp" ] || echo "$$now" >"$$stamp"
      if [ $$((now - $$(cat "$$stamp"))) -ge "$$limit" ] && grep -qxE '(docker|podman)-init' /proc/1/comm; then
        echo "qwenstack: the engine made no progress for $$limit s, so its health check ends it" >/proc/1/fd/2
        kill -KILL $$(grep -ls '^PPid:.1$$' /proc/[0-9]*/status | cut -d/ -f3)
      fi
      exit 1
  engine-probe:
    content: |
      # Passes while llama-server is idle or advances. Its /health alone says yes while inference hangs.
      port=$$1 device=$$2 sleeps=$$3
      main_threads() {
        for process in /proc/[0-9]*; do grep -hs ' (llama' "$$process/task/$${process#/proc/}/stat"; done
      }
      busy_ports() {
        for pid in $$(main_threads | grep -v ') S ' | cut -d' ' -f1); do
          sed 's/.*--port.\([0-9]*\).*/\1 /' "/proc/$$pid/cmdline"
        done
      }
      # The inference loop answers this route between two batches, which may be after this check.
      ask_loop() {
        key=$${LLAMA_API_KEY:-$$(cat /run/qwenstack/key)}
        printf 'Authorization: Bearer %s' "$${key%%,*}" |
          curl --noproxy '*' -H @- "http://127.0.0.1:$$1/lora-adapters"
      }

      curl -fsS -m 3 --noproxy '*' "http://127.0.0.1:$$port/health"
      health=$$?
      [ $$health = 0 ] || [ $$health = 28 ] || exit 1  # 28 is a timeout, which a full queue causes too
      if ! grep -qs '/lora-adapter[s]' /proc/[0-9]*/cmdline; then  # the last question was answered
        [ "$$sleeps" ] && port=$$(busy_ports)  # a question would wake an idle server
        for each in $$port; do ask_loop "$$each" >/dev/null 2>&1 & done
        [ $$health = 0 ] && exit 0
      fi
      # A slow batch reads from disk or computes. But a thread that waits for a hung GPU computes too.
      disk_reads=12 processor_time=14,15
      signs=$$disk_reads,$$processor_time
      [ "$$device" = gpu ] && [ $$health = 0 ] && signs=$$disk_reads
      before=$$(main_threads | cut -d' ' -f$$signs)
      sleep 1
      [ "$$(main_threads | cut -d' ' -f$$signs)" != "$$before" ] || exit 124
  key-make:
    content: |
      # Keeps a random API key in a volume. While a key is exported ($$3), the kept one is retired.
      set -e
      cd /run/qwenstack
      if [ ! -s key ] || [ "$$3" ]; then
        random=$$(tr -dc 0-9a-f </dev/urandom | head -c 48)
        [ $${#random} = 48 ]
        echo "sk-qwenstack-$$random" >new
        mv new key
      fi
      [ "$$3" ] || echo "To print the API key: docker compose -p $$1 exec $$2 cat /run/qwenstack/key"
