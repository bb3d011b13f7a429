"""Real vLLM whose engine process is frozen while its HTTP server goes on."""

import json
import re
import socket

import pytest
import requests

from tests.rig.freezing import await_restart, await_watch

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(900, func_only=True)]
KEY = "a-key-for-the-watch"
FREEZE = "for file in $(grep -l EngineCor /proc/[0-9]*/comm); do kill -STOP $(echo $file | cut -d/ -f3); done"


def test_work_and_idle_clients_are_no_hang_and_a_frozen_core_is(run, engine, recipe_file, stack_name, free_port):
    recipe = recipe_file(stack_name, port=free_port, batch_size=32, health={"interval": 1, "hang_after": 12})
    run("up", recipe, env={"QWENSTACK_API_KEY": KEY}, check=True)
    (container,) = engine.containers.list(filters={"name": stack_name})
    url, headers = f"http://127.0.0.1:{free_port}", {"Authorization": f"Bearer {KEY}"}

    def finished():
        text = requests.get(f"{url}/metrics", headers=headers).text
        return sum(map(float, re.findall(r"request_success_total\{.*\} (\S+)", text)))

    await_watch(container)
    before = finished()
    await_watch(container)
    assert finished() == before, "an idle server is sent nothing"
    with socket.create_connection(("127.0.0.1", free_port)):
        for _ in range(4):
            await_watch(container)
    assert finished() == before + 1, "a client that only holds a connection costs one request"

    session = json.loads(run("bench", stack_name, "--agent", "--quick", "--generate=8", "--json").stdout)["session"]
    status = json.loads(run("status", stack_name, "--json").stdout)["stacks"][0]
    assert (session["cache"], status["restarts"], status["activity"]["cache_hit_rate"] > 0.5) == ("works", 0, True)

    container.exec_run(["bash", "-c", FREEZE])
    assert requests.get(f"{url}/health", timeout=5).ok
    with pytest.raises(requests.Timeout):
        requests.post(f"{url}/v1/completions", json={"model": "small", "prompt": "Hi"}, headers=headers, timeout=8)
    assert "unhealthy" in await_restart(container)
    status = json.loads(run("status", stack_name, "--json").stdout)["stacks"][0]
    assert (status["state"], status["restarts"], status["last_death"]["code"]) == ("ready", 1, "engine-hung")
