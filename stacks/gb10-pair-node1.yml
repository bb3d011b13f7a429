# gb10-pair: Two linked DGX Sparks, vLLM, FP8 weights; `up --peer HOST` starts both
# Written by `qwenstack render`. It runs without qwenstack: docker compose -f FILE up
# Optional variables: QWENSTACK_MODELS, HF_TOKEN
# To include two stacks in one project, render each with its own `--set service=NAME`.
# The nodes use the host's network and ask for no key, and PyTorch on node 0 listens on every interface.
# Close each node's machine to all but its peers on the link. If ssh is not on port 22, change that first:
#   sudo ufw allow 22/tcp
#   sudo ufw allow in on enp1s0f1np1 from 192.168.100.10
#   sudo ufw default deny incoming
#   sudo ufw enable
# Then export QWENSTACK_FIREWALLED=1, or render with `--set cluster.firewalled=true`.
name: qwenstack-gb10-pair
x-firewalled: "${QWENSTACK_FIREWALLED:?PyTorch would listen on every interface with no key. Run the firewall commands at the top of the file, then set this to 1}"
services:
  engine:
    image: vllm/vllm-openai:v0.28.0
    command: [Qwen/Qwen3.6-35B-A3B-FP8,
      --served-model-name, qwen3.6-35b-a3b,
      --host, "127.0.0.1",
      --port, "8888",
      --max-model-len, "262144",
      --gpu-memory-utilization, "0.7",
      --kv-cache-dtype, fp8,
      --max-num-seqs, "20",
      --max-num-batched-tokens, "8192",
      --enable-prefix-caching,
      --enable-prompt-tokens-details,
      --allowed-media-domains, none.invalid,
      --tensor-parallel-size, "2",
      --nnodes, "2",
      --node-rank, "1",
      --master-addr, "192.168.100.10",
      --headless,
      --attention-backend, flashinfer,
      --enable-auto-tool-choice,
      --tool-call-parser, qwen3_coder,
      --reasoning-parser, qwen3]
    environment:
      VLLM_NO_USAGE_STATS: "1"
      TRITON_CACHE_DIR: /root/.triton/cache
      VLLM_HOST_IP: "192.168.100.11"
      NCCL_SOCKET_IFNAME: enp1s0f1np1
      GLOO_SOCKET_IFNAME: enp1s0f1np1
      TP_SOCKET_IFNAME: enp1s0f1np1
      UCX_NET_DEVICES: enp1s0f1np1
      NVIDIA_VISIBLE_DEVICES: all
      CUDA_MANAGED_FORCE_DEVICE_ALLOC: "1"
      PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
      VLLM_MARLIN_USE_ATOMIC_ADD: "1"
      TRITON_PTXAS_PATH: /usr/local/cuda/bin/ptxas
      OMP_NUM_THREADS: "4"
      NCCL_IB_HCA: "rocep1s0f1,roceP2p1s0f1"
      NCCL_IB_DISABLE: "0"
      HF_TOKEN: "${HF_TOKEN:-}" # Only gated and private models need it.
      HF_ENDPOINT: null # null hands a variable on from your shell, if it is set.
      HF_HUB_OFFLINE: null
    network_mode: host # The nodes talk over their own link, unencrypted. Keep it private.
    volumes:
      # The standard Hugging Face cache, without the login that lies beside it. `z` labels it under SELinux.
      - "${QWENSTACK_MODELS:-${HF_HOME:-${HOME}/.cache/huggingface}}/hub:/root/.cache/huggingface/hub:z"
      # Kernels are kept for each image, so a restart compiles nothing.
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/vllm:/root/.cache/vllm:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/flashinfer:/root/.cache/flashinfer:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/triton:/root/.triton:z"
      - "${QWENSTACK_CACHE:-${HOME}/.cache}/qwenstack-kernels/vllm-openai-v0.28.0-480482e7/nv:/root/.nv:z"
    configs: [{source: engine-follow, target: /etc/qwenstack/follow.sh}]
    deploy:
      resources:
        limits: {memory: "100g"}
        # Needs the NVIDIA Container Toolkit.
        reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}
    devices: [/dev/infiniband]
    ipc: host # The engine's processes talk through shared memory.
    shm_size: "64gb" # Takes effect only without `ipc: host`.
    # memlock lets the engine pin memory.
    ulimits: {memlock: -1, stack: 67108864}
    cap_add: [IPC_LOCK]
    init: true # Passes a stop signal on, even while the model is still loading.
    restart: unless-stopped
    # A worker serves no HTTP. This has it start again whenever node 0 does.
    healthcheck: {test: [CMD, sh, /etc/qwenstack/follow.sh, "29501"], interval: "30s"}
    logging: {driver: json-file, options: {max-size: "20m", max-file: "3"}}
    # qwenstack finds the stack by these, whoever started it.
    labels:
      io.qwenstack.stack: gb10-pair
      io.qwenstack.role: engine
      io.qwenstack.format: "1"
      io.qwenstack.engine: vllm
      io.qwenstack.model: qwen3.6-35b-a3b
      io.qwenstack.context: "262144"
      io.qwenstack.bind: "127.0.0.1"
      io.qwenstack.files: "1a1054d69eb7" # Changes with the scripts, so that new ones are applied.
configs:
  engine-follow:
    content: |
      # Ends a worker whose connection to port $$1 of node 0 has closed. It would keep its GPU and never join node 0 again.
      port=$$(printf %04X "$$1")
      joined=/tmp/qwenstack-joined-$$(cut -d' ' -f22 /proc/1/stat)
      connection() { grep -qs ":$$port $$1 " /proc/net/tcp /proc/net/tcp6; }
      if connection 01; then true >"$$joined"; exit 0; fi  # established
      [ -e "$$joined" ] || connection 08 || exit 0  # unless node 0 has closed it, the worker still waits to join
      if grep -qxE '(docker|podman)-init' /proc/1/comm; then
        echo "qwenstack: node 0 has gone, so the health check ends this worker" >/proc/1/fd/2
        kill -KILL $$(grep -ls '^PPid:.1$$' /proc/[0-9]*/status | cut -d/ -f3)
      fi
      exit 1
