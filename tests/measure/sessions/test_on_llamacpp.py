"""Long sessions on real llama.cpp: a cache that is on or off, and a server that is killed or frozen in a soak."""

import json
import subprocess

import pytest

from tests.rig.cli import QWENSTACK
from tests.rig.freezing import ENGINE, await_restart, await_watch, freeze_thread

pytestmark = pytest.mark.optin


@pytest.fixture
def start(run, engine, stack_name, free_port, demo_settings):
    def started(*settings):
        every = [*demo_settings, f"port={free_port}", "context=2048", "parallel=1", "threads=1", *settings]
        run("up", "cpu-demo", "--name", stack_name, *(f"--set={setting}" for setting in every), check=True)
        return engine.containers.list(filters={"name": stack_name})[0]

    return started


def test_the_agent_bench_tells_a_disabled_cache_from_one_that_works_and_its_cure_cures(start, run, stack_name):
    def session():
        return json.loads(run("bench", stack_name, "--agent", "--quick", "--generate=12", "--json").stdout)["session"]

    start("flags.cache-prompt=false")
    off = session()
    assert (off["cache"], "--set flags.cache-prompt=true" in off["cure"]) == ("unused", True)
    start("flags.cache-prompt=true")
    on = session()
    assert (on["cache"], on["cure"], on["reused"] > 0.95) == ("works", "", True)
    print(run("report", stack_name).stdout)


@pytest.mark.parametrize(("fault", "code"), [("kill", "silent-death"), ("freeze", "engine-hung")])
def test_the_soak_catches_a_death_and_the_stack_comes_back(start, run, stack_name, fault, code):
    container = start("health.interval=1", "health.hang_after=8", "batch_size=64")
    await_watch(container)
    argv = [*QWENSTACK, "check", stack_name, "--soak", "10m", "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as soak:
        assert any("turn 2" in line for line in soak.stderr)
        if fault == "kill":
            container.exec_run(["bash", "-c", f"kill -KILL {ENGINE}"])
        else:
            freeze_thread(container)
        server = json.loads(soak.stdout.read())["checks"][0]
    assert (soak.returncode, server["name"], server["finding"]["code"]) == (1, "soak-server", code)
    await_restart(container)
    run("check", stack_name, "--only", "chat", check=True)
