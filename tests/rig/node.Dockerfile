# A Kubernetes node: conda-forge's Kubernetes on Debian's containerd, etcd and network plugins.
ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends \
    catatonit containerd containernetworking-plugins curl etcd-server iproute2 iptables openssl procps runc \
    && rm -rf /var/lib/apt/lists/*
COPY kube* /usr/local/bin/
ENV KUBECONFIG=/cluster/kubeconfig
