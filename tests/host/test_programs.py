"""Whose memory is on the cards."""

from types import SimpleNamespace

from qwenstack.facts.host import MIB
from qwenstack.host.programs import container_gpu_memory

OURS, OTHER = "a" * 64, "b" * 64


def machine_with(processes):
    report = "".join(
        f"<process_info><pid>{pid}</pid><used_memory>{held} MiB</used_memory>" for pid, (held, _) in processes.items()
    )
    groups = {f"/proc/{pid}/cgroup": f"0::/system.slice/{group}.scope" for pid, (_, group) in processes.items()}
    return SimpleNamespace(run=lambda *_: SimpleNamespace(returncode=0, stdout=report), read=groups.get)


def test_a_container_is_charged_for_its_own_processes_alone():
    machine = machine_with({1: (900, "desktop"), 2: (7000, OURS), 3: (6000, OURS), 4: (500, OTHER)})
    assert container_gpu_memory(machine, OURS) == 13000 * MIB


def test_a_driver_that_lists_no_process_gives_no_figure():
    assert container_gpu_memory(machine_with({}), OURS) is None
