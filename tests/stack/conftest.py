import io
import json
import subprocess
import time

import pytest

from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import find_stack
from tests.rig.cli import QWENSTACK

# Runs $BEFORE, so that a test can make the start slow, noisy or fatal, and then the real server.
SCRIPTED = """
FROM {base}
RUN printf '#!/bin/bash\\n[[ $1 = --list-devices ]] || eval "$BEFORE"\\nexec /app/llama-server "$@"\\n' >/start \\
    && chmod +x /start
ENTRYPOINT ["/start"]
"""


@pytest.fixture(scope="session")
def scripted_image(engine, llama_image):
    tag = f"qwenstack-rig/scripted:{llama_image.rpartition(':')[2]}"
    engine.images.build(fileobj=io.BytesIO(SCRIPTED.format(base=llama_image).encode()), tag=tag, rm=True)
    return tag


class Demo:
    """cpu-demo under a name and a port of its own, driven through the command line."""

    def __init__(self, run, engine, name, port, settings):
        self.run, self.engine, self.name, self.port = run, engine, name, port
        self.settings = [*settings, f"port={port}", "context=1024", "threads=1"]
        self.url = f"http://127.0.0.1:{port}"

    def arguments(self, *settings):
        return ["cpu-demo", "--name", self.name, *(f"--set={setting}" for setting in [*self.settings, *settings])]

    def up(self, *settings, options=(), **more):
        return self.run("up", *self.arguments(*settings), *options, **more)

    def started(self, *settings, **more):
        result = self.up(*settings, **more)
        assert result.returncode == 0, result.stderr
        return result

    def up_until(self, words, *settings):
        """An `up` that is still running, and has just said these words."""
        argv = [*QWENSTACK, "up", *self.arguments(*settings)]
        process = subprocess.Popen(argv, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, process_group=0)
        said = []
        for line in process.stderr:
            said.append(line)
            if words in line:
                return process
        raise AssertionError("".join(said))

    @property
    def key(self):
        return find_stack(connect(), self.name).api_key

    def status(self, **more):
        return json.loads(self.run("status", self.name, "--json", **more).stdout)["stacks"][0]

    def containers(self):
        return self.engine.containers.list(
            all=True, ignore_removed=True, filters={"label": f"io.qwenstack.stack={self.name}"}
        )

    def await_container(self):
        for _ in range(600):
            engines = [found for found in self.containers() if found.labels["io.qwenstack.role"] == "engine"]
            if running := [found for found in engines if found.status == "running"]:
                return running[0]
            time.sleep(0.1)
        raise AssertionError("no container started")

    def leftovers(self, home):
        networks = self.engine.networks.list(names=[f"qwenstack-{self.name}"])
        return [
            *self.containers(),
            *networks,
            *(path for path in home.rglob(f"*{self.name}*") if "keys" not in path.parts),
        ]


@pytest.fixture
def demo(run, engine, stack_name, free_port, demo_settings, scripted_image):
    return Demo(run, engine, stack_name, free_port, [*demo_settings, f"image={scripted_image}"])
