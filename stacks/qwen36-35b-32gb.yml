# qwen36-35b-32gb: Qwen3.6-35B-A3B, whole on one 32 GB card, llama.cpp, drafting
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
# Clients need QWENSTACK_API_KEY, or else the key that the stack makes: docker compose -f FILE exec engine cat /run/qwenstack/key
name: qwenstack-qwen36-35b-32gb
services:
  engine:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b12407
    command: [--hf-repo, unsloth/Qwen3.6-35B-A3B-MTP-GGUF,
      --hf-file, Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf,
      --no-mmproj,
      --alias, qwen3.6-35b-a3b,
      --host, "0.0.0.0",
      --port, "8080",
      --ctx-size, "262144",
      --parallel, "1",
      --n-gpu-layers, "999",
      --batch-size, "2048",
      --ubatch-size, "2048",
      --flash-attn, "on",
      --cache-type-k, q8_0,
      --cache-type-v, q8_0,
      --reasoning-budget, "-1",
      --chat-template-file, /etc/qwenstack/qwen3.6.jinja,
      --spec-draft-n-max, "2",
      --temp, "0.6",
      --top-p, "0.95",
      --presence-penalty, "0",
      --top-k, "20",
      --min-p, "0",
      --repeat-penalty, "1.0",
      --fit, "off",
      --chat-template-kwargs, '{"preserve_thinking":true}',
      --spec-type, "draft-mtp,ngram-mod",
      --api-key-file, /run/qwenstack/key]
    environment:
      CUDA_DEVICE_ORDER: PCI_BUS_ID
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
      LLAMA_API_KEY: "${QWENSTACK_API_KEY:-}" # Without it, the kept key serves.
    # Published ports bypass ufw.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8036}:8080"
    networks: {default: {aliases: [qwen36-35b-32gb]}}
    depends_on: {key: {condition: service_completed_successfully}}
    volumes:
      # The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}/hub:/root/.cache/huggingface/hub:z"
      - key:/run/qwenstack:ro
    configs:
      - {source: engine-qwen3.6, target: /etc/qwenstack/qwen3.6.jinja}
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
      - {source: engine-probe, target: /etc/qwenstack/probe.sh}
    deploy:
      resources:
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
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
      io.qwenstack.stack: qwen36-35b-32gb
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: llamacpp
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "262144"
      io.qwenstack.port: "8080"
      io.qwenstack.files: "8af22760f765" # Changes with the scripts, so that new ones are applied.
  key:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b12407
    # Runs for a moment before the engine, so that the stack is never open.
    entrypoint: [sh, /etc/qwenstack/make.sh, "${COMPOSE_PROJECT_NAME}", engine, "${QWENSTACK_API_KEY:+exported}"]
    user: "0" # The volume is root's.
    network_mode: none
    volumes:
      - key:/run/qwenstack
    configs: [{source: key-make, target: /etc/qwenstack/make.sh}]
    labels: {io.qwenstack.stack: qwen36-35b-32gb, io.qwenstack.role: key, io.qwenstack.format: "1"}
volumes:
  key:
    labels: {io.qwenstack.stack: qwen36-35b-32gb, io.qwenstack.role: key, io.qwenstack.format: "1"}
configs:
  engine-qwen3.6:
    content: |
      {#- Qwen's prompt format, with every instruction kept: leading ones are joined, and later ones become user turns. #}
      {%- macro text(message) %}
        {{- message.content if message.content is string else (message.content or []) | map(attribute='text') | join }}
      {%- endmacro %}
      {%- set tool_guide %}
      # Tools

      You have access to the following functions:

      <tools>
      {% for tool in tools or [] %}{{ tool | tojson ~ '\n' }}{% endfor %}</tools>

      If you choose to call a function ONLY reply in the following format with NO suffix:

      {{ '<tool_call>\n<function=example_function_name>\n<parameter=example_parameter_1>\nvalue_1\n</parameter>' }}
      {{ '<parameter=example_parameter_2>\nThis is the value for the second parameter\nthat can span\nmultiple lines' }}
      {{ '</parameter>\n</function>\n</tool_call>' }}

      <IMPORTANT>
      Reminder:
      - Function calls MUST follow the specified format: an inner <function=...></function> block must be nested within <tool_call></tool_call> XML tags
      - Required parameters MUST be specified
      - You may provide optional reasoning for your function call in natural language BEFORE the function call, but NOT after
      - If there is no function call available, answer the question like normal with your current knowledge and do not tell the user about function calls
      </IMPORTANT>
      {%- endset %}
      {%- set chat = namespace(rules=([effort_guide] if effort_guide else []) + ([tool_guide] if tools else []), turns=[], asked=0) %}
      {%- for message in messages %}
        {%- if chat.turns or message.role not in ['system', 'developer'] %}
          {%- if message.role not in ['assistant', 'tool'] %}{% set chat.asked = chat.turns | length %}{% endif %}
          {%- set chat.turns = chat.turns + [message] %}
        {%- elif text(message) | trim %}
          {%- set chat.rules = chat.rules + [text(message) | trim] %}
        {%- endif %}
      {%- endfor %}
      {%- if chat.rules %}{{ '<|im_start|>system\n' ~ chat.rules | join('\n\n') ~ '<|im_end|>\n' }}{% endif %}
      {%- for message in chat.turns %}
        {%- set said = text(message) | trim %}
        {%- if message.role == 'assistant' %}
          {%- set is_inline = message.reasoning_content is not string and '</think>' in said %}
          {%- set thought = said.split('</think>')[0].split('<think>')[-1] if is_inline else message.reasoning_content or '' %}
          {%- set answer = said.split('</think>')[-1] | trim if is_inline else said %}
          {{- '<|im_start|>assistant\n' }}
          {%- if preserve_thinking is not false or loop.index0 > chat.asked %}{{ '<think>\n' ~ thought | trim ~ '\n</think>\n\n' }}{% endif %}
          {{- answer }}
          {%- for call in message.tool_calls or [] %}
            {{- ('\n' if not loop.first else '\n\n' if answer else '') ~ '<tool_call>\n<function=' ~ call.function.name ~ '>\n' }}
            {%- for name, value in (call.function.arguments or {}) | items %}
              {{- '<parameter=' ~ name ~ '>\n' ~ (value if value is string else value | tojson) ~ '\n</parameter>\n' }}
            {%- endfor %}
            {{- '</function>\n</tool_call>' }}
          {%- endfor %}
          {{- '<|im_end|>\n' }}
        {%- elif message.role == 'tool' %}
          {%- if loop.first or loop.previtem.role != 'tool' %}{{ '<|im_start|>user' }}{% endif %}
          {{- '\n<tool_response>\n' ~ said ~ '\n</tool_response>' }}
          {%- if loop.last or loop.nextitem.role != 'tool' %}{{ '<|im_end|>\n' }}{% endif %}
        {%- else %}
          {{- '<|im_start|>user\n' ~ said ~ '<|im_end|>\n' }}
        {%- endif %}
      {%- endfor %}
      {%- if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n' ~ ('\n</think>\n\n' if enable_thinking is false else '') }}{% endif %}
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
