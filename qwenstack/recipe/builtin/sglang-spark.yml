version: 1
description: Qwen3.8-27B on a DGX Spark, SGLang, NVFP4 weights, a DFlash2 drafter
# Settings from github.com/hasso5703/dgx-spark-qwen38, except that no repository's code is trusted.
engine: custom
image: lmsysorg/sglang:v0.5.19@sha256:d6e7288627be8b02be88e4bba38e73f6d50e2826869f753c13a4c4385ab3eda9
model: RadixArk/Qwen3.8-27B-NVFP4
revision: 52d1adc5f38aa5ebf099c29ed7025ba34cfbb854
drafter: maurienne-ai/Qwen3.8-27B-DFlash2-NVFP4-RTNcal
drafter_revision: bd7a934213c47a9e7ef69eef36bb3325f47fd1f1
speculative_tokens: 16
model_context: 262144
served_names: [qwen3.8-27b]
port: 8888
context: 262144
parallel: 8
batch_size: 8192
# SGLang takes a key only on its command line, where every user of the host could read it. So the proxy asks for it.
server:
  port: 30000
  data: /root/.cache/sglang
  command:
    - --model-path={model}
    - --served-model-name={served_name}
    - --host=0.0.0.0
    - --port={port}
    - --context-length={context}
    - --max-running-requests={parallel}
    - --chunked-prefill-size={batch_size}
    - --chat-template={chat_template}
    # Its start can take 25 to 40 GB beyond this share.
    - --mem-fraction-static=0.50
    - --attention-backend=flashinfer
    - --disable-prefill-cuda-graph
    - --cuda-graph-max-bs-decode=8
    - --disable-flashinfer-autotune
    - --speculative-algorithm=DFLASH
    - --speculative-draft-model-path={drafter}
    - --speculative-draft-model-quantization=modelopt_fp4
    - --speculative-num-draft-tokens={speculative_tokens}
    - --mamba-radix-cache-strategy=extra_buffer
    - --mamba-ssm-dtype=bfloat16
    - --max-mamba-cache-size=96
    - --enable-torch-compile
    - --torch-compile-max-bs=4
    - --num-continuous-decode-steps=2
    - --reasoning-parser=qwen3
    - --tool-call-parser=qwen3_coder
    - --enable-cache-report
    - --sleep-on-idle
container:
  entrypoint: [python3, -m, sglang.launch_server]
  ipc: host
  shm_size: 16gb
  memory: 100g
health:
  # The first start compiles for up to 9 minutes.
  start_period: 1800
