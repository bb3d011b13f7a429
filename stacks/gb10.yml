# gb10-fp8: DGX Spark, vLLM, FP8 weights, with the prefix cache
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
# Clients need QWENSTACK_API_KEY, or else the key that the stack makes: docker compose -f FILE exec engine cat /run/qwenstack/key
name: qwenstack-gb10-fp8
services:
  engine:
    image: vllm/vllm-openai:v0.28.0
    command: [Qwen/Qwen3.6-35B-A3B-FP8,
      --served-model-name, qwen3.6-35b-a3b,
      --host, "0.0.0.0",
      --port, "8000",
      --max-model-len, "262144",
      --gpu-memory-utilization, "0.7069",
      --kv-cache-dtype, fp8,
      --max-num-seqs, "20",
      --max-num-batched-tokens, "32768",
      --enable-prefix-caching,
      --enable-prompt-tokens-details,
      --allowed-media-domains, none.invalid,
      --attention-backend, flashinfer,
      --enable-auto-tool-choice,
      --tool-call-parser, qwen3_coder,
      --reasoning-parser, qwen3,
      --middleware, qwenstack_guard.RequireKey]
    environment:
      VLLM_NO_USAGE_STATS: "1"
      TRITON_CACHE_DIR: /root/.triton/cache
      NVIDIA_VISIBLE_DEVICES: all
      CUDA_MANAGED_FORCE_DEVICE_ALLOC: "1"
      PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
      VLLM_MARLIN_USE_ATOMIC_ADD: "1"
      TRITON_PTXAS_PATH: /usr/local/cuda/bin/ptxas
      OMP_NUM_THREADS: "4"
      PYTHONPATH: /etc/qwenstack
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
      VLLM_API_KEY: "${QWENSTACK_API_KEY:-}" # Without it, the kept key serves.
    # Published ports bypass ufw.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8888}:8000"
    networks: {default: {aliases: [gb10-fp8]}}
    depends_on: {key: {condition: service_completed_successfully}}
    volumes:
      # The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}/hub:/root/.cache/huggingface/hub:z"
      # Kernels are kept for each image, so a restart compiles nothing.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/vllm:/root/.cache/vllm:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/flashinfer:/root/.cache/flashinfer:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/triton:/root/.triton:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/nv:/root/.nv:z"
      - key:/run/qwenstack:ro
    configs:
      - {source: engine-guard, target: /etc/qwenstack/qwenstack_guard.py}
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
      - {source: engine-probe, target: /etc/qwenstack/probe.py}
    deploy:
      resources:
        limits: {memory: "100g"}
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
    ipc: host # The engine's processes talk through shared memory.
    shm_size: "64gb" # Takes effect only without `ipc: host`.
    # memlock lets the engine pin memory.
    ulimits: {memlock: -1, stack: 67108864}
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    healthcheck:
      test: [CMD, sh, /etc/qwenstack/watch.sh, "600", python3, /etc/qwenstack/probe.py, "127.0.0.1:8000", /v1/completions, '{"prompt":"Hi","max_tokens":1}']
      interval: "30s"
      timeout: "10s"
      retries: 3
      start_period: "1710s" # The first start downloads and loads the model.
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: gb10-fp8
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: vllm
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "262144"
      io.qwenstack.port: "8000"
      io.qwenstack.files: a225b7da655e # Changes with the scripts, so that new ones are applied.
  key:
    image: vllm/vllm-openai:v0.28.0
    # Runs for a moment before the engine, so that the stack is never open.
    entrypoint: [sh, /etc/qwenstack/make.sh, "${COMPOSE_PROJECT_NAME}", engine, "${QWENSTACK_API_KEY:+exported}"]
    user: "0" # The volume is root's.
    network_mode: none
    volumes:
      - key:/run/qwenstack
    configs: [{source: key-make, target: /etc/qwenstack/make.sh}]
    labels: {io.qwenstack.stack: gb10-fp8, io.qwenstack.role: key, io.qwenstack.format: "1"}
volumes:
  key:
    labels: {io.qwenstack.stack: gb10-fp8, io.qwenstack.role: key, io.qwenstack.format: "1"}
configs:
  engine-guard:
    content: |
      # Asks for the API key on every route. vLLM's own check leaves /invocations and others open.
      import hmac, os
      from pathlib import Path
      from starlette.responses import JSONResponse

      KEY = os.getenv("VLLM_API_KEY") or Path("/run/qwenstack/key").read_text().strip()

      class RequireKey:
          def __init__(self, app):
              self.app = app

          async def __call__(self, scope, receive, send):
              path = scope.get("path", "/health")  # start-up and shutdown have none
              is_preflight = scope.get("method") == "OPTIONS" and path.startswith("/v1/")
              given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")[2]
              may_pass = path == "/health" or is_preflight or hmac.compare_digest(given, KEY.encode())
              app = self.app if may_pass else JSONResponse({"error": "Unauthorized"}, 401)
              await app(scope, receive, send)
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
      # Passes while vLLM is idle or advances. Its /health alone says yes while its engine hangs.
      import http.client, os, re, signal, subprocess, sys
      from pathlib import Path

      address, route, question = sys.argv[1:]
      last_counters = Path("/tmp/qwenstack-counters")
      idle_clients = Path("/tmp/qwenstack-idle-clients")
      unanswered = Path("/tmp/qwenstack-unanswered")

      def read(pattern: object) -> str:
          return subprocess.getoutput(f"cat {pattern} 2>/dev/null")

      def ask(path: str, body: str = "") -> str:
          key = os.getenv("VLLM_API_KEY") or read("/run/qwenstack/key")
          headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
          server = http.client.HTTPConnection(address)
          server.request("POST" if body else "GET", path, body or None, headers)
          reply = server.getresponse()
          if reply.status >= 500:
              sys.exit(f"{path} answers {reply.status}")
          return reply.read().decode()

      signal.signal(signal.SIGALRM, lambda *_: sys.exit(124))
      signal.alarm(7)
      # A request that a hung engine never took shows in no counter, only as an open connection.
      port = int(address.rpartition(":")[2])
      clients = set(re.findall(rf":{port:04X} (\S+) 01 ", read("/proc/net/tcp*")))
      ask("/health")
      counters = "\n".join(re.findall(r"(?m)^vllm:.*", ask("/metrics")))
      has_requests = re.search(r"requests_(running|waiting)\{.*\} [1-9]", counters)
      has_work = has_requests or clients - set(read(idle_clients).split()) or unanswered.exists()
      compiles = re.search(r"(?m)^(ninja|nvcc|cicc|ptxas|cc1plus)$$", read("/proc/[0-9]*/comm"))
      if has_work and counters and counters == read(last_counters) and not compiles:
          # The last resort, since even one token takes a block of the cache.
          unanswered.touch()
          ask(route, question)
          unanswered.unlink()
          idle_clients.write_text(" ".join(clients))
      last_counters.write_text(counters)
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
