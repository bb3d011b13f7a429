version: 1
description: Qwen3.8-Flash-Next on a card of 12 GB or more, Strata, with the experts in RAM
# Settings from docs/DOCKER.md of github.com/Niko1221/Strata. The model's licence is qwen-community-1.0.
engine: custom
image: ghcr.io/niko1221/strata:0.2.23-cuda13@sha256:547f07819a53675a7b04f11a9440ad96d75a3218638a83ca0e508ccb293db7d1
# Strata downloads it into its data folder, and serves it under this name.
model: ISTA-DASLab/Qwen3.8-Flash-Next-GSQ-RCO-GGUF
served_names: [qwen3.8-flash-next-iq3_xxs]
port: 8080
context: 131072
server:
  port: 8080
  key_variable: API_KEY
  data: /data
env:
  FAMILY: qwen
  MODEL: IQ3_XXS
  CONTEXT: "{context}"
  PARALLEL: "{parallel}"
  KV: int8
  # Its own tuning can outlast any wait for the start.
  TUNE: skip
container:
  shm_size: 2gb
  ulimits: {memlock: -1}
health:
  start_period: 1800
