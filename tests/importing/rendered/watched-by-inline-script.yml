# cpu-demo: No GPU, llama.cpp, a 0.6B Qwen; for trying the whole path on a laptop
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, QWENSTACK_API_KEY, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
name: qwenstack-cpu-demo
services:
  engine:
    image: ghcr.io/ggml-org/llama.cpp:server-b9265
    command:
      - --hf-repo
      - unsloth/Qwen3-0.6B-GGUF
      - --hf-file
      - Qwen3-0.6B-Q8_0.gguf
      - --no-mmproj
      - --alias
      - cpu-demo
      - --host
      - "0.0.0.0"
      - --port
      - "8080"
      - --ctx-size
      - "8192"
      - --parallel
      - "1"
      - --cache-ram
      - "512"
      - --reasoning
      - "off"
      - --reasoning-budget
      - "0"
      - --temp
      - "0.7"
      - --top-p
      - "0.8"
      - --presence-penalty
      - "1.5"
      - --top-k
      - "20"
      - --min-p
      - "0"
      - --repeat-penalty
      - "1.0"
      - --metrics
    environment:
      # Only gated and private models need it.
      HF_TOKEN: "${HF_TOKEN:-}"
      # null hands a variable on from your shell, if it is set.
      HF_ENDPOINT: null
      HF_HUB_OFFLINE: null
      # Unset or empty means no key.
      LLAMA_API_KEY: "${QWENSTACK_API_KEY:-}"
    networks:
      default:
        aliases:
          - cpu-demo
    volumes:
      # The model is downloaded once, into the standard Hugging Face cache. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}:/root/.cache/huggingface:z"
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
          end=$$(($$(date +%s) + 240))
          while left=$$((end - $$(date +%s))) && [ $$left -gt 0 ]; do
            timeout $$left "$$@" && exit 0
            sleep 1
          done
          echo "qwenstack: the engine made no progress for 240 s, so its health check ends it" >/proc/1/fd/2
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
      interval: "5s"
      timeout: "250s"
      retries: 30
      # The first start downloads and loads the model.
      start_period: "1200s"
    logging:
      driver: json-file
      options:
        max-size: "20m"
        max-file: "3"
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: cpu-demo
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: llamacpp
      io.qwenstack.model: cpu-demo
      io.qwenstack.context: "8192"
      io.qwenstack.port: "8080"
  proxy:
    image: nginx:1.30.1-alpine
    # Published ports bypass ufw: set an API key before you bind beyond 127.0.0.1.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8123}:8080"
    configs:
      - source: proxy-nginx
        target: /etc/nginx/nginx.conf
    restart: unless-stopped
    logging:
      driver: json-file
      options:
        max-size: "20m"
        max-file: "3"
    labels:
      io.qwenstack.stack: cpu-demo
      io.qwenstack.role: proxy
      io.qwenstack.format: "1"
      # Changes with the configs, so that Compose applies new ones.
      io.qwenstack.files: "257335af8e62"
configs:
  proxy-nginx:
    content: |
      pid /tmp/nginx.pid;
      error_log stderr warn;
      events {}
      http {
        access_log off;
        server_tokens off;
        # Matched against the path as sent. With no dots or escapes in it, the engine cannot read it differently.
        map $$request_uri $$guarded {
          "~^/(health|tokenize|detokenize|apply-template|props|metrics|v1(/[\w-]+)+)(\?.*)?$$" 1;
          default 0;
        }
        server {
          listen 8080;
          client_max_body_size 100m;
          # Docker's DNS, asked again and again, as a restarted engine may have a new address.
          resolver 127.0.0.11 valid=2s ipv6=off;
          set $$engine engine:8080;
          location / {
            default_type application/json;
            if ($$guarded = 0) {
              return 404 '{"error": {"message": "The proxy passes on only the routes that the API key guards."}}';
            }
            proxy_pass http://$$engine$$request_uri;
            proxy_http_version 1.1;
            proxy_buffering off;
            proxy_request_buffering off;
            # A long prompt is read in silence.
            proxy_read_timeout 1h;
          }
        }
      }
