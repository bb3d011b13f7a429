# conda-forge's llama.cpp in the shape of the official server image.
ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/*
COPY llama /opt/llama
WORKDIR /app
RUN ln -s /opt/llama/bin/* .
# Only MKL's AVX2 and generic kernels are in the image. conda's OpenSSL looks for certificates under its old prefix.
ENV LLAMA_ARG_HOST=0.0.0.0 MKL_ENABLE_INSTRUCTIONS=AVX2 MKL_THREADING_LAYER=GNU \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
HEALTHCHECK CMD ["curl", "-f", "http://localhost:8080/health"]
ENTRYPOINT ["/app/llama-server"]
