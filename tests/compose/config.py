"""Compose's own reading of a file. It needs the plugin, but no engine."""

import json
import os
import subprocess

from tests.rig.need import program, unavailable


def compose_config(text, **variables):
    docker = program("docker")
    if subprocess.run([docker, "compose", "version"], capture_output=True).returncode:
        unavailable("the Compose plugin is not installed")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("QWENSTACK_", "HF_"))}
    command = [docker, "compose", "-f", "-", "config", "--format", "json"]
    result = subprocess.run(command, input=text.encode(), capture_output=True, env=env | variables)
    assert not result.returncode and not result.stderr, result.stderr.decode()
    return json.loads(result.stdout)
