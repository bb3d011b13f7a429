import os
import signal
import subprocess
from pathlib import Path

import pytest

from qwenstack.facts.host import MIB, Host
from qwenstack.host.programs import program_memory
from qwenstack.loading import load_recipe
from qwenstack.preparing import preflight
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.machine import Machine
from qwenstack.sizing.neighbours import beside, devices_of
from tests.host import fake_smi
from tests.rig.cli import QWENSTACK
from tests.sizing.planning import Models, machine
from tests.stack.conftest import Demo


def test_a_stack_in_the_way_is_named_swapped_and_brought_back(demo, run, engine, monkeypatch):
    new = Demo(run, engine, f"{demo.name}-new", demo.port, demo.settings)
    demo.started("prompt_cache_mib=0")
    container, replace = demo.status()["container_id"], ["--replace", demo.name]

    recipe = load_recipe("cpu-demo", [*demo.settings, "prompt_cache_mib=0"], name=new.name)
    (alone,) = devices_of(recipe, Host(), Models(ask_hub=False))
    room = alone.usage.total * 3 // 2 + alone.headroom
    with monkeypatch.context() as patch:
        patch.setattr(preflight, "probe_host", lambda *_, **__: Host(ram_total=room, ram_available=room))
        patch.setattr(preflight, "list_stacks", lambda daemon, real=preflight.list_stacks: real(daemon, demo.name))
        (short,) = [found for found in preflight.preflight(recipe, connect()) if "not-fit" in found.code]
        assert f"the stack {demo.name} (about" in short.cause
        assert short.fix.startswith(f"It fits with --replace {demo.name},")
        assert not [found for found in preflight.preflight(recipe, connect(), [demo.name]) if "not-fit" in found.code]

    assert f"--replace {demo.name}" in new.up().stderr
    assert "There is no stack" in new.up(options=["--replace", "no-such-stack"]).stderr
    assert f"stops {demo.name}" in new.up(options=[*replace, "--dry-run"]).stdout

    failed = new.up("env.BEFORE=exit 3", options=replace)
    assert failed.returncode == 1
    assert f"{demo.name} is running again" in failed.stderr
    assert (demo.status()["state"], demo.status()["container_id"]) == ("ready", container)

    new.started(options=replace)
    assert (new.status()["state"], new.key) == ("ready", demo.key)
    assert (demo.status()["state"], demo.status()["detail"]) == ("stopped", f"qwenstack restart {demo.name}")


@pytest.mark.optin
def test_an_interrupted_swap_brings_the_old_stack_back(demo, run, engine):
    new = Demo(run, engine, f"{demo.name}-new", demo.port, demo.settings)
    demo.started()
    argv = [*QWENSTACK, "up", *new.arguments("env.BEFORE=sleep 60"), "--replace", demo.name]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as process:
        new.await_container()
        process.send_signal(signal.SIGINT)
    assert (demo.status()["state"], new.status()["state"]) == ("ready", "stopped")


def test_programs_on_the_gpu_are_named_and_added_up(tmp_path, monkeypatch):
    rows = [(os.getpid(), "700 MiB"), (os.getpid(), "300 MiB"), (99999999, "2000 MiB"), (1, "N/A")]
    entry = "<process_info>\n<pid>{}</pid>\n<type>G</type>\n<used_memory>{}</used_memory>\n</process_info>"
    fake_smi.install(tmp_path, monkeypatch, f"echo '{''.join(entry.format(*row) for row in rows)}'")
    own = Path("/proc/self/comm").read_text().strip()
    assert program_memory(Machine(), [], on_gpus=True) == [("process 99999999", 2000 * MIB), (own, 1000 * MIB)]
    assert dict(program_memory(Machine(), [], on_gpus=False))[own] > 10 * MIB


def test_a_sleeping_stack_counts_on_top_of_what_is_in_use():
    recipe, models = load_recipe("desktop-16gb"), Models(ask_hub=False)
    busy = beside(machine(80), [recipe], [], models)
    both = beside(busy, [], [], models, asleep=[recipe])
    assert both.gpus[0].memory_used == 2 * busy.gpus[0].memory_used > 0
