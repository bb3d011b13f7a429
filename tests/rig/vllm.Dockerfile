# Stands in for vllm/vllm-openai-cpu. The context holds a whole Python environment.
ARG BASE
FROM ${BASE}
COPY vllm /opt/vllm
ENV PATH=/opt/vllm/bin:$PATH
# The wheel's version does not say "+cpu", and there is no compiler here for torch.compile.
ENV VLLM_TARGET_DEVICE=cpu TORCH_COMPILE_DISABLE=1
# Triton's compiler for the CPU is on no index, so its interpreter runs the kernels, and must not look for a GPU.
ENV TRITON_INTERPRET=1 CUDA_VISIBLE_DEVICES=""
ENTRYPOINT ["python3", "-m", "vllm.entrypoints.cli.main", "serve"]
