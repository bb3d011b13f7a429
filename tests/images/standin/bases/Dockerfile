# Stand-ins for NVIDIA's and vLLM's images.
ARG BASE
FROM ${BASE} AS runtime
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl libgomp1

FROM runtime AS devel
RUN apt-get install -y --no-install-recommends ccache cmake g++ libssl-dev ninja-build
WORKDIR /usr/local/cuda/lib64
RUN library() { name=$1; shift; gcc -shared -x c /dev/null -o "$name" -Wl,-soname,"$name",--no-as-needed -L. "$@"; } \
    && library libcuda.so.1 && library libcufft.so.11 && library libcublasLt.so.12 \
    && library libcublas.so.12 -l:libcublasLt.so.12 \
    && pwd > /etc/ld.so.conf.d/cuda.conf && ldconfig

FROM runtime AS vllm
RUN apt-get install -y --no-install-recommends patch python3-pip
ENV PYTHONPATH=/opt/site PIP_BREAK_SYSTEM_PACKAGES=1 PIP_NO_INDEX=1 PIP_FIND_LINKS=/opt/site
COPY vllm /opt/site/vllm
RUN cd /opt/site && python3 vllm/make_wheel.py
ENTRYPOINT ["python3", "-m", "vllm"]
