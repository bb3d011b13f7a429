# strata: Qwen3.8-Flash-Next on a card of 12 GB or more, Strata, with the experts in RAM
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODEL_FOLDER
# To include two stacks in one project, render each with its own `--set service=NAME`.
# Required variable: QWENSTACK_API_KEY
name: qwenstack-strata
services:
  engine:
    image: ghcr.io/niko1221/strata:0.2.23-cuda13@sha256:547f07819a53675a7b04f11a9440ad96d75a3218638a83ca0e508ccb293db7d1
    environment:
      FAMILY: qwen
      MODEL: IQ3_XXS
      CONTEXT: "131072"
      KV: int8
      TUNE: skip
      API_KEY: "${QWENSTACK_API_KEY:?this stack needs an API key}" # Compose refuses to start without it.
    # Published ports bypass ufw.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8080}:8080"
    networks: {default: {aliases: [strata]}}
    volumes:
      # What the server stores is kept.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-data/strata-32f996d4/data:/data:z"
    configs:
      - {source: engine-ready, target: /etc/qwenstack/ready.sh}
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
    deploy:
      resources:
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
    shm_size: "2gb" # Takes effect only without `ipc: host`.
    # memlock lets the engine pin memory.
    ulimits: {memlock: -1}
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    healthcheck:
      test: [CMD, sh, /etc/qwenstack/watch.sh, "600", timeout, "8", sh, /etc/qwenstack/ready.sh, "8080", /health, API_KEY]
      interval: "30s"
      timeout: "10s"
      retries: 3
      start_period: "2610s" # The first start downloads and loads the model.
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: strata
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: custom
      io.qwenstack.model: qwen3.8-flash-next-iq3_xxs
      io.qwenstack.context: "131072"
      io.qwenstack.port: "8080"
      io.qwenstack.health-path: /health
      io.qwenstack.key-variable: API_KEY
      io.qwenstack.files: "6ea8c96088dd" # Changes with the scripts, so that new ones are applied.
configs:
  engine-ready:
    content: |
      # Exits 0 if the path $$2 answers on port $$1. $$3 names the key's variable. Most images have bash, and the rest wget.
      command -v bash >/dev/null || exec wget -q -Y off -O /dev/null "http://127.0.0.1:$$1$$2"
      exec bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$$0" &&
        printf "GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n" "$$1" "$${!2:-none}" >&3 &&
        read -r _ status _ <&3 && [ "$$status" = 200 ]' "$$@"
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
