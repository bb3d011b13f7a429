"""docs/how-to/team.md, run with the real Traefik. conda-forge's build stands in for its image."""

import json
import shutil
import subprocess
import time
from http.client import HTTPSConnection
from ssl import _create_unverified_context

import pytest
from ruamel.yaml import YAML

from scripts.generate import ROOT
from tests.rig.need import program
from tests.stack.test_in_a_project import compose
from tests.test_docs import blocks

pytestmark = pytest.mark.optin


@pytest.fixture
def traefik(tmp_path):
    if found := shutil.which("traefik"):
        return found
    prefix = tmp_path / "conda"
    subprocess.run([program("micromamba"), "create", "-yq", "-p", prefix, "-c", "conda-forge", "traefik"], check=True)
    return prefix / "bin/traefik"


def test_the_how_to(traefik, run, base_image, stack_name, demo_settings, free_port, tmp_path):
    proxy, recipe = (
        block.replace("edge", f"{stack_name}-edge") for block in blocks(ROOT / "docs/how-to/team.md", "yaml")
    )
    project = YAML(typ="safe").load(proxy) | {"name": f"qwenstack-{stack_name}-proxy"}
    service = project["services"]["traefik"]
    service |= {"image": base_image, "entrypoint": ["/traefik"], "ports": [f"127.0.0.1:{free_port}:443"]}
    service["volumes"].append(f"{traefik}:/traefik:ro")
    service["command"].append(f"--providers.docker.constraints=Label(`io.qwenstack.stack`,`{stack_name}`)")
    (tmp_path / "compose.yml").write_text(json.dumps(project))
    compose(tmp_path, "up", "-d")
    (file := tmp_path / f"{stack_name}.yml").write_text(recipe)
    run("up", file, *(f"--set={setting}" for setting in [*demo_settings, "threads=1"]), check=True)
    key = run("key", stack_name, check=True).stdout.strip()

    def ask(key):
        connection = HTTPSConnection("127.0.0.1", free_port, context=_create_unverified_context(), timeout=60)
        messages = [{"role": "user", "content": "Count from 1 to 20."}]
        body = json.dumps({"messages": messages, "max_tokens": 8, "stream": True})
        headers = {"Host": "llm.example.com", "Authorization": f"Bearer {key}"}
        connection.request("POST", "/v1/chat/completions", body, headers)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer

    deadline = time.monotonic() + 60
    while (status := ask("wrong")[0]) == 404 and time.monotonic() < deadline:
        time.sleep(0.5)
    assert status == 401, compose(tmp_path, "logs")
    status, events = ask(key)
    assert (status, events.count("data: ") > 2, events.strip().endswith("[DONE]")) == (200, True, True)
