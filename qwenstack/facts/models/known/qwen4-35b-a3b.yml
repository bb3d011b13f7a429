# SGLang 1.0.1 ships commands for these repositories, but no listing of their files, no score and no licence was found.
# `fit` sizes them from their config.json on the Hub.
version: 1
title: Qwen4-35B-A3B
licence: unknown
family: Qwen4
model_type: qwen4_moe
unconfirmed: [Qwen/Qwen4-35B-A3B-FP8, RadixArk/Qwen4-35B-A3B-NVFP4, Qwen/Qwen4-35B-A3B]
