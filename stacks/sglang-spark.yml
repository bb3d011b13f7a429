# sglang-spark: Qwen3.8-27B on a DGX Spark, SGLang, NVFP4 weights, a DFlash2 drafter
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_PORT, QWENSTACK_BIND, QWENSTACK_MODELS, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
# Required variable: QWENSTACK_API_KEY
# The server reads its model from the Hub's cache: run `qwenstack pull` once first.
name: qwenstack-sglang-spark
services:
  engine:
    image: lmsysorg/sglang:v0.5.19@sha256:d6e7288627be8b02be88e4bba38e73f6d50e2826869f753c13a4c4385ab3eda9
    entrypoint: [python3, -m, sglang.launch_server]
    command: ["--model-path=/root/.cache/huggingface/hub/models--RadixArk--Qwen3.8-27B-NVFP4/snapshots/52d1adc5f38aa5ebf099c29ed7025ba34cfbb854",
      "--served-model-name=qwen3.8-27b",
      "--host=0.0.0.0",
      "--port=30000",
      "--context-length=262144",
      "--max-running-requests=8",
      "--chunked-prefill-size=8192",
      "--chat-template=/etc/qwenstack/qwen3.8.jinja",
      "--mem-fraction-static=0.50",
      "--attention-backend=flashinfer",
      --disable-prefill-cuda-graph,
      "--cuda-graph-max-bs-decode=8",
      --disable-flashinfer-autotune,
      "--speculative-algorithm=DFLASH",
      "--speculative-draft-model-path=/root/.cache/huggingface/hub/models--maurienne-ai--Qwen3.8-27B-DFlash2-NVFP4-RTNcal/snapshots/bd7a934213c47a9e7ef69eef36bb3325f47fd1f1",
      "--speculative-draft-model-quantization=modelopt_fp4",
      "--speculative-num-draft-tokens=16",
      "--mamba-radix-cache-strategy=extra_buffer",
      "--mamba-ssm-dtype=bfloat16",
      "--max-mamba-cache-size=96",
      --enable-torch-compile,
      "--torch-compile-max-bs=4",
      "--num-continuous-decode-steps=2",
      "--reasoning-parser=qwen3",
      "--tool-call-parser=qwen3_coder",
      --enable-cache-report,
      --sleep-on-idle]
    environment:
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
      QWENSTACK_API_KEY: "${QWENSTACK_API_KEY:?this stack needs an API key}" # Compose refuses to start without it.
    networks: {default: {aliases: [sglang-spark]}}
    volumes:
      # The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}/hub:/root/.cache/huggingface/hub:z"
      # What the server stores is kept.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-data/sglang-d376c1ad/sglang:/root/.cache/sglang:z"
    configs:
      - {source: engine-qwen3.8, target: /etc/qwenstack/qwen3.8.jinja}
      - {source: engine-ready, target: /etc/qwenstack/ready.sh}
      - {source: engine-watch, target: /etc/qwenstack/watch.sh}
    deploy:
      resources:
        limits: {memory: "100g"}
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
    ipc: host # The engine's processes talk through shared memory.
    shm_size: "16gb" # Takes effect only without `ipc: host`.
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    healthcheck:
      test: [CMD, sh, /etc/qwenstack/watch.sh, "600", timeout, "8", sh, /etc/qwenstack/ready.sh, "30000", /health, QWENSTACK_API_KEY]
      interval: "30s"
      timeout: "10s"
      retries: 3
      start_period: "2610s" # The first start downloads and loads the model.
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: sglang-spark
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: custom
      io.qwenstack.model: qwen3.8-27b
      io.qwenstack.context: "262144"
      io.qwenstack.port: "30000"
      io.qwenstack.health-path: /health
      io.qwenstack.key-variable: QWENSTACK_API_KEY
      io.qwenstack.files: db7344fa17cd # Changes with the scripts, so that new ones are applied.
  proxy:
    image: nginx:1.30.1
    command: [sh, /etc/qwenstack/start.sh]
    environment:
      API_KEY: "${QWENSTACK_API_KEY:?this stack needs an API key}"
    # Published ports bypass ufw.
    ports:
      - "${QWENSTACK_BIND:-127.0.0.1}:${QWENSTACK_PORT:-8888}:8080"
    configs:
      - {source: proxy-nginx, target: /etc/nginx/nginx.conf}
      - {source: proxy-start, target: /etc/qwenstack/start.sh}
      - {source: proxy-gateway, target: /etc/qwenstack/gateway.js}
    volumes:
      - proxy:/var/lib/qwenstack
    restart: unless-stopped
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    labels:
      io.qwenstack.stack: sglang-spark
      io.qwenstack.role: proxy
      io.qwenstack.format: "1"
      io.qwenstack.files: "06a047d94914" # Changes with the scripts, so that new ones are applied.
volumes:
  proxy:
    labels: {io.qwenstack.stack: sglang-spark, io.qwenstack.role: proxy, io.qwenstack.format: "1"}
configs:
  engine-qwen3.8:
    content: |
      {#- The model knows the efforts low, medium and xhigh. Any other counts as the nearest. #}
      {%- set effort = 'medium' if enable_thinking is false else reasoning_effort or 'xhigh' %}
      {%- if effort in ['minimal', 'low'] %}
        {%- set effort_guide = 'Reasoning effort is set to low. Keep your thinking brief and focused, '
          ~ 'moving directly to the conclusion without unnecessary elaboration.' %}
      {%- elif effort != 'medium' %}
        {%- set effort_guide = 'Reasoning effort is set to xhigh. Please think carefully through the task, validate key assumptions, '
          ~ 'consider plausible alternatives, and prioritize correctness, consistency, and clarity in the final answer.' %}
      {%- endif %}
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
  proxy-nginx:
    content: |
      load_module /usr/lib/nginx/modules/ngx_http_js_module.so;
      user nobody nogroup;
      worker_processes 1;
      worker_rlimit_nofile 8192;
      env API_KEY;
      env KEY_FILE;
      env SALT_FIELD;
      pid /tmp/nginx.pid;
      error_log stderr;
      events { worker_connections 4096; }
      http {
        access_log off;
        server_tokens off;
        default_type application/json;
        include /tmp/resolver.conf;
        js_import /etc/qwenstack/gateway.js;
        js_set $$person gateway.person;
        js_set $$engine_authorization gateway.engineAuthorization;
        js_set $$engine_body gateway.body;
        js_set $$recorded gateway.record;
        # Matched against the path as sent. With no dots or escapes in it, the engine cannot read it differently.
        map "$$request_method $$request_uri" $$open_to {
          "~^\w+ /health(\?.*)?$$" anybody;
          "~^OPTIONS /v1(/[\w-]+)+(\?.*)?$$" anybody;
          "~^(GET /props|\w+ /(v1(/[\w-]+)+|tokenize|detokenize|apply-template))(\?.*)?$$" people;
          "~^\w+ /(props|metrics|usage)(\?.*)?$$" owner;
          default nobody;
        }
        map "$$open_to:$$person" $$refusal {
          ~^nobody: 404;
          ~^(people|owner):$$ 401;
          ~^owner:(?!owner$$) 403;
        }
        map $$request_uri $$engine_uri {
          "~^/health(\?.*)?$$" /health;
          default $$request_uri;
        }
        map $$person $$limited_person {
          owner "";
          default $$person;
        }
        limit_conn_zone $$limited_person zone=people:1m;
        server {
          listen 8080;
          client_max_body_size 100m;
          proxy_http_version 1.1;
          proxy_buffering off;
          # A long prompt is read in silence.
          proxy_read_timeout 1h;
          location ~ ^/(v1/.*|health|tokenize|detokenize|apply-template|props|metrics)$$ {
            if ($$refusal = 404) { return 404 '{"error": {"message": "The proxy does not pass this route on."}}'; }
            if ($$refusal = 401) { return 401 '{"error": {"message": "The API key is missing, wrong or revoked."}}'; }
            if ($$refusal = 403) { return 403 '{"error": {"message": "This route needs the key of the stack itself."}}'; }
            limit_conn people 4;
            limit_conn_status 429;
            limit_conn_log_level info;
            error_page 429 = @too_many;
            set $$engine engine:30000;
            proxy_pass http://$$engine$$engine_uri;
            proxy_set_header Authorization $$engine_authorization;
            proxy_set_header X-Api-Key "";
            proxy_set_header Accept-Encoding "";
            # Prompts stay in memory, where the script can read them, and reach no disk.
            client_body_buffer_size 100m;
            client_body_in_single_buffer on;
            proxy_set_body $$engine_body;
            js_body_filter gateway.watchAnswer buffer_type=buffer;
            # This writes no line. It runs the script once a request has ended, however it did.
            access_log /dev/null combined if=$$recorded;
          }
          location @too_many {
            add_header Retry-After 1 always;
            return 429 '{"error": {"type": "rate_limit_error", "message": "Your key has reached its limit of requests at once, which is 4."}}';
          }
          location = /usage {
            if ($$refusal) { return 401 '{"error": {"message": "This route needs the key of the stack itself."}}'; }
            js_content gateway.usageMetrics;
          }
          location / {
            return 404 '{"error": {"message": "The proxy does not pass this route on."}}';
          }
        }
      }
  proxy-start:
    content: |
      set -e
      # Docker and Podman each have their own DNS. It is asked often, as a restarted engine may have a new address.
      nameserver=$$(sed -n 's/^nameserver \([0-9.]*\)$$/\1/p' /etc/resolv.conf | head -n 1)
      echo "resolver $$nameserver valid=2s ipv6=off;" >/tmp/resolver.conf
      install -d -o nobody /var/lib/qwenstack/usage
      [ -z "$$HTTPS_NAMES" ] || sh /etc/qwenstack/certify.sh
      exec nginx -g 'daemon off;'
  proxy-gateway:
    content: |
      // Tells whose key a request has, and counts what each person uses. nginx gives each request its own copy of these variables.
      import crypto from 'crypto';
      import fs from 'fs';

      const DATA = '/var/lib/qwenstack';
      const OWNER = 'owner';
      const KEPT_DAYS = 400;
      const SHOWN_DAYS = 31;
      const EDGE_BYTES = 4096;  // the engine's token counts stand at the start or the end of an answer
      const answer = {head: [], tail: [], headBytes: 0, tailBytes: 0, pieces: 0, hidesUsage: false};

      function sha256(text) {
        return crypto.createHash('sha256').update(text).digest('hex');
      }

      function readOr(path, otherwise) {
        try {
          return JSON.parse(fs.readFileSync(path, 'utf8'));
        } catch (error) {
          if (error.code !== 'ENOENT') throw error;
          return otherwise;
        }
      }

      function stackKey() {
        return process.env.API_KEY || (process.env.KEY_FILE ? fs.readFileSync(process.env.KEY_FILE, 'utf8').trim() : '');
      }

      function givenKey(r) {
        return (r.headersIn.Authorization || '').replace(/^bearer +/i, '') || r.headersIn['X-Api-Key'] || '';
      }

      // The list is read for each request, so a change takes effect at once.
      function person(r) {
        const given = sha256(givenKey(r));
        if (!stackKey() || given === sha256(stackKey())) return OWNER;
        const found = readOr(`$${DATA}/people.json`, {people: []}).people.find(each => each.sha256 === given);
        return found ? found.name : '';
      }

      function engineAuthorization(r) {
        return r.variables.person && stackKey() ? `Bearer $${stackKey()}` : '';
      }

      function generates(r) {
        return r.method === 'POST' && r.uri.startsWith('/v1/') && !/(_tokens|\/cancel)$$/.test(r.uri);
      }

      // Adds fields at the end of a JSON body, where they win over the client's. Its own bytes stay as they are.
      function body(r) {
        const sent = r.requestBuffer || Buffer.alloc(0);
        const end = sent.lastIndexOf('}');
        if (!generates(r) || !/^\s*\{\s*"/.test(sent.slice(0, 256).toString()) || end < 0) return sent;
        let request = {};
        try {
          request = JSON.parse(r.requestText);
        } catch (error) {
          // The engine says what is wrong with it.
        }
        const added = {};
        if (process.env.SALT_FIELD && stackKey()) {
          added[process.env.SALT_FIELD] = sha256(`salt $${givenKey(r)} $${request[process.env.SALT_FIELD] || ''}`);
        }
        if (request.stream === true && r.uri.endsWith('/completions') && !(request.stream_options || {}).include_usage) {
          added.stream_options = {include_usage: true};
          answer.hidesUsage = true;
        }
        const fields = JSON.stringify(added).slice(1);
        return fields === '}' ? sent : Buffer.concat([sent.slice(0, end), Buffer.from(`,$${fields}`)]);
      }

      // A client that did not ask for the counts may stumble over their event, which has no choices.
      function withoutUsageEvent(data) {
        const mark = data.indexOf('"choices":[],');
        const start = mark < 0 ? -1 : data.lastIndexOf('data: {', mark);
        const end = start < 0 ? -1 : data.indexOf('\n\n', mark);
        return end < 0 ? data : Buffer.concat([data.slice(0, start), data.slice(end + 2)]);
      }

      function watchAnswer(r, data, flags) {
        answer.pieces += 1;
        if (answer.headBytes < EDGE_BYTES) {
          answer.head.push(data);
          answer.headBytes += data.length;
        } else {
          answer.tail.push(data);
          answer.tailBytes += data.length;
          while (answer.tailBytes - answer.tail[0].length > EDGE_BYTES) answer.tailBytes -= answer.tail.shift().length;
        }
        r.sendBuffer(answer.hidesUsage ? withoutUsageEvent(data) : data, {last: flags.last, flush: true});
      }

      // In the words of OpenAI's two APIs and Anthropic's. A stream that was cut short has about one token in each piece.
      function tokens() {
        const text = Buffer.concat(answer.head.concat(answer.tail)).toString();
        const last = name => Number(((text.match(new RegExp(`"$${name}": ?\\d+`, 'g')) || []).pop() || ':0').split(':')[1]);
        const input = last('input_tokens') + last('cache_read_input_tokens') + last('cache_creation_input_tokens');
        const guess = /^(data|event):/.test(text) ? answer.pieces : 0;
        return {prompt: last('prompt_tokens') || input, generated: last('completion_tokens') || last('output_tokens') || guess};
      }

      function usageFiles() {
        return fs.readdirSync(`$${DATA}/usage`).filter(name => name.endsWith('.json')).sort();
      }

      // There is one worker process, so no two requests change the day's file at once.
      function record(r) {
        if (!generates(r) || !['200', '499'].includes(r.variables.status)) return '';
        const path = `$${DATA}/usage/$${new Date().toISOString().slice(0, 10)}.json`;
        const day = readOr(path, {version: 1, people: []});
        if (!day.people.length) usageFiles().slice(0, 1 - KEPT_DAYS).forEach(name => fs.unlinkSync(`$${DATA}/usage/$${name}`));
        let row = day.people.find(each => each.name === r.variables.person);
        if (!row) day.people.push(row = {name: r.variables.person, requests: 0, prompt_tokens: 0, generated_tokens: 0, seconds: 0});
        const counted = tokens();
        row.requests += 1;
        row.prompt_tokens += counted.prompt;
        row.generated_tokens += counted.generated;
        row.seconds = Math.round(1000 * (row.seconds + Number(r.variables.request_time))) / 1000;
        fs.writeFileSync(`$${path}.new`, JSON.stringify(day));
        fs.renameSync(`$${path}.new`, path);
        return '';
      }

      function usageMetrics(r) {
        const lines = [];
        usageFiles().slice(-SHOWN_DAYS).forEach(file => readOr(`$${DATA}/usage/$${file}`).people.forEach(row => {
          ['requests', 'prompt_tokens', 'generated_tokens', 'seconds'].forEach(measure => {
            lines.push(`qwenstack_usage_$${measure}{day="$${file.slice(0, 10)}",person="$${row.name}"} $${row[measure]}\n`);
          });
        }));
        r.headersOut['Content-Type'] = 'text/plain; version=0.0.4';
        r.return(200, lines.sort().join(''));
      }

      export default {person, engineAuthorization, body, watchAnswer, record, usageMetrics};
