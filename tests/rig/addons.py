"""Images for the add-ons: real nginx and Prometheus from Debian, and idle containers in place of the two UIs."""

import io
import time
from contextlib import suppress

import docker
import requests

_INSTALL = "RUN apt-get update && apt-get install -y --no-install-recommends curl nginx prometheus"
_STAND_INS = {
    "proxy": "RUN apt-get install -y --no-install-recommends libnginx-mod-http-js",
    "prometheus": "RUN install -d -o nobody /prometheus\nUSER nobody",
    "webui": "RUN printf '#!/bin/sh\\nexec sleep infinity' | install /dev/stdin /usr/bin/python3\nSTOPSIGNAL SIGKILL",
    "idle": 'USER 472\nSTOPSIGNAL SIGKILL\nCMD ["sleep", "infinity"]',
}


def addon_images(engine: docker.DockerClient, base_image: str) -> dict[str, str]:
    tags = {name: f"qwenstack-rig/addon:{name}" for name in _STAND_INS}
    for name, steps in _STAND_INS.items():
        dockerfile = f"FROM {base_image}\n{_INSTALL}\n{steps}"
        engine.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag=tags[name], rm=True)
    return {"proxy": tags["proxy"], "prometheus": tags["prometheus"], "webui": tags["webui"], "grafana": tags["idle"]}


def eventually(look):
    for _ in range(600):
        with suppress(OSError, ValueError):
            if found := look():
                return found
        time.sleep(0.1)
    raise AssertionError("it never happened")


def query(stack, expression):
    answer = requests.get(f"{stack.prometheus}/query", {"query": expression}, timeout=10).json()
    assert answer["status"] == "success", answer
    return answer["data"]["result"]
