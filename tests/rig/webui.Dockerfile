# Open WebUI from PyPI in the shape of its official image, which starts with start.sh in /app/backend.
ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends python3 && rm -rf /var/lib/apt/lists/*
COPY packages /opt/packages
WORKDIR /app/backend
# `serve` keeps its secret in the folder that it starts in.
RUN echo 'cd data && exec python3 -c "from open_webui import app; app()" serve' >start.sh
ENV PYTHONPATH=/opt/packages DATA_DIR=/app/backend/data ENV=prod
CMD ["bash", "start.sh"]
