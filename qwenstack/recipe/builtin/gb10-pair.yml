version: 1
extends: gb10-fp8
description: Two linked DGX Sparks, vLLM, FP8 weights; `up --peer HOST` starts both
memory_share: 0.7
batch_size: 8192
cluster:
  # Set these to your link's addresses. If they are wrong, `up --peer` prints those that it finds.
  addresses: [192.168.100.10, 192.168.100.11]
  interface: enp1s0f1np1
env:
  # The port has two RoCE halves, and full bandwidth takes both.
  NCCL_IB_HCA: rocep1s0f1,roceP2p1s0f1
  NCCL_IB_DISABLE: 0
container:
  capabilities: [IPC_LOCK]
  devices: [/dev/infiniband]
