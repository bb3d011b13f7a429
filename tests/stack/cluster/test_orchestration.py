"""A stack on two machines, each with a real Docker engine, joined by real ssh. The nodes are scripted, to be quick."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rig.addons import eventually
from tests.rig.cli import QWENSTACK
from tests.rig.machines import LAN, LINK, started
from tests.rig.model import small_checkpoint
from tests.rig.pair import NAME, pair_of

SCRIPT = Path(__file__).with_name("engine.pl")
PEER = ("--peer", "second")


@pytest.fixture(scope="module")
def machines(base_image, tmp_path_factory):
    changes = {"model": "~/model", "engine_version": "0.28.0", "repair_template": False, "health": {"hang_after": 0}}
    with pair_of(base_image, tmp_path_factory.mktemp("pair"), **changes) as pair:
        recipe = json.loads(pair.recipe.read_text())
        mounts = [{"source": str(SCRIPT), "target": "/engine.pl"}]
        recipe["container"] |= {"entrypoint": ["perl", "/engine.pl"], "mounts": mounts}
        pair.recipe.write_text(json.dumps(recipe))
        yield pair


@pytest.fixture
def pair(machines):
    both = (machines.first, machines.second)
    for machine in both:
        (machine.home / "model").mkdir()
        for name in ("config.json", "model.safetensors"):
            (machine.home / "model" / name).symlink_to(small_checkpoint() / name)
    yield machines
    for machine in both:
        machine.remove_containers()
        for folder in ("model", ".local"):
            shutil.rmtree(machine.home / folder, ignore_errors=True)


def starts(pair):
    """When each machine's only container started."""
    inspect = ("docker", "inspect", "--format={{.State.StartedAt}}")
    return [machine.must(*inspect, *machine.running()) for machine in (pair.first, pair.second)]


def node_states(status):
    return [(node["host"], node["state"]) for node in status["nodes"]]


def test_the_pair_is_one_stack_for_its_whole_life(pair):
    assert "It includes node 1 (second)." in pair.up(*PEER, "--dry-run").stdout
    assert "There is no stack" in pair.run("status").stderr

    done = pair.up(*PEER)
    assert "http://127.0.0.1:8888/v1" in done.stdout
    assert f"reaches PyTorch's store at {LAN[0]}:29501" in done.stderr  # these machines have no firewall
    head, worker = first_starts = starts(pair)
    assert worker < head
    status = pair.status()
    assert (status["state"], node_states(status)) == ("ready", [("localhost", "ready"), ("second", "running")])
    assert pair.run("logs").stdout.splitlines()[::2] == ["node 0 | node 0 is here", "node 1 | node 1 is here"]
    assert pair.run("logs", "--node", 1).stdout.startswith("node 1 is here\n")

    pair.up()
    assert starts(pair) == first_starts
    pair.run("key", "--rotate")  # which changes node 0 alone
    assert min(starts(pair)) > head

    pair.run("stop")
    assert (pair.running(), pair.status()["state"]) == ([[], []], "stopped")
    pair.run("restart")
    assert all(pair.running())
    pair.run("down")
    assert (pair.first.containers(), pair.second.containers()) == ([], [])
    assert list(pair.first.home.glob(".local/state/qwenstack/stacks/*/*")) == []


def test_a_lost_node_is_named_and_down_says_what_remains(pair):
    pair.up(*PEER)
    pair.second.remove_containers()
    assert "Node 1 (second) is lost: its container is gone" in pair.run("status", code=1).stdout
    assert "Node 1 (second) is lost" in pair.run("check", code=1).stderr
    pair.run("restart")

    pair.second.must("docker", "restart", *pair.second.running())
    assert node_states(pair.status(code=1)) == [("localhost", "ready"), ("second", "lost")]
    assert "Node 1 (second) is lost" in pair.up().stderr

    with pair.second.without_docker():
        status = pair.status(code=1)
        assert (status["state"], node_states(status)[1]) == ("lost", ("second", "unreachable"))
        assert "Node 1 (second) does not answer" in pair.run("restart", code=1).stderr
        assert pair.first.running()
        assert f"{NAME} remains on node 1 (second)" in pair.run("down", code=1).stderr
    assert (pair.first.containers(), len(pair.second.running())) == ([], 1)
    pair.run("down")
    assert pair.second.containers() == []


def test_the_worker_starts_again_by_itself_once_node_0_has(pair):
    pair.up(*PEER, "--set=health.hang_after=600", "--set=health.interval=1")
    worker = pair.second.running()
    pair.first.must("docker", "restart", *pair.first.running())
    eventually(lambda: pair.second.must("docker", "logs", *worker).count("Loading weights") == 2)
    assert pair.status()["state"] == "ready"


@pytest.mark.optin
def test_the_worker_is_taken_down_when_node_0_is_the_one_that_is_away(pair):
    pair.up(*PEER)
    with pair.first.without_docker():
        assert node_states(pair.status(code=1)) == [("localhost", "unreachable"), ("second", "running")]
        assert f"{NAME} remains on node 0 (localhost)" in pair.run("down", code=1).stderr
        assert pair.second.containers() == []
        assert "If that machine comes back" in pair.run("down", "--force").stderr
    assert list(pair.first.home.glob(".local/state/qwenstack/stacks/*/*")) == []


@pytest.mark.parametrize(("node", "said"), [(0, "The engine ended"), (1, "Node 1 (second) ended during the start")])
def test_a_node_that_dies_at_the_start_stops_both(pair, node, said):
    failure = pair.up(*PEER, f"--set=env.DIES={node}", "--json", code=1)
    assert said in failure.stderr
    assert "cuda-oom" in [finding["code"] for finding in json.loads(failure.stdout)["findings"]]
    assert pair.running() == [[], []]


def test_a_change_that_fails_is_rolled_back_on_both(pair):
    pair.up(*PEER)
    assert "Rolled back" in pair.up("--set=env.DIES=1", code=1).stderr
    assert pair.status()["state"] == "ready"
    assert "DIES" not in pair.second.must("docker", "inspect", *pair.second.running())
    assert "out of memory" in pair.run("logs", "--failed", "--node", 1).stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.optin)])
def test_an_interrupt_stops_both(pair, stop):
    up = ("up", pair.recipe, *PEER, "--set=env.NEVER_READY=1")
    with started(pair.first, *QWENSTACK, *up, stderr=subprocess.PIPE, text=True) as process:
        while not pair.first.running():
            assert process.poll() is None, process.stderr.read()
        assert pair.second.running()
        process.send_signal(stop)
        assert f"Every node of {NAME} is stopped." in process.stderr.read()
    assert pair.running() == [[], []]


@pytest.mark.optin
def test_a_single_stack_replaces_the_pair_on_both_machines(pair):
    pair.up(*PEER)
    before, single = starts(pair), ("--name=solo", "--set=cluster=null", f"--replace={NAME}")
    assert f"{NAME} is running again" in pair.up(*single, "--set=container.entrypoint=[/bin/false]", code=1).stderr
    head, worker = starts(pair)
    assert max(before) < worker < head


@pytest.mark.optin
def test_another_pair_replaces_it_and_both_logs_are_followed(pair):
    pair.up(*PEER)
    pair.up(*PEER, "--name=other", f"--replace={NAME}")
    assert [len(running) for running in pair.running()] == [1, 1]
    with started(pair.first, *QWENSTACK, "logs", "other", "--follow", stdout=subprocess.PIPE, text=True) as logs:
        assert sorted(logs.stdout.readline()[:6] for _ in range(4)) == ["node 0", "node 0", "node 1", "node 1"]
        pair.run("stop", "other")
        assert (logs.stdout.read(), logs.wait()) == ("", 0)


@pytest.mark.optin
def test_nodes_start_one_by_one_and_up_adopts_them(pair):
    waiting = "--set=health.start_period=3"  # which a worker by itself has to outlive
    pair.first.must(*QWENSTACK, "up", pair.recipe, waiting, "--node=1", env={"DOCKER_HOST": "ssh://second"})
    pair.up(waiting, "--node=0")
    before = starts(pair)
    pair.up(waiting, *PEER)
    assert (starts(pair), len(pair.status()["nodes"])) == (before, 2)


def test_what_differs_or_is_blocked_is_refused_before_any_container(pair, base_image):
    (weights := pair.second.home / "model/model.safetensors").unlink()
    weights.write_text("cut short")
    assert "is not the same on node 1 (second): see model.safetensors" in pair.up(*PEER, code=1).stderr

    pair.first.must("docker", "tag", base_image, "duo:v0.28.0")
    pair.second.must("sh", "-c", f"tar -c {SCRIPT} | docker import - duo:v0.28.0")
    refusal = pair.up(*PEER, "--set=image=duo:v0.28.0", code=1).stderr
    pair.second.must("docker", "rmi", "duo:v0.28.0")
    assert "docker save duo:v0.28.0 | docker -H ssh://second load" in refusal

    with pair.second.unplugged("link0"):
        assert f"cannot reach node 1 (second) at {LINK[1]}" in pair.up(*PEER, code=1).stderr
    swapped = pair.up(*PEER, f"--set=cluster.addresses={LINK[1]},{LINK[0]}", code=1).stderr
    assert f"--set cluster.interface=link0 --set cluster.addresses={LINK[0]},{LINK[1]}" in swapped
    assert "On node 1 (second):" in pair.up(*PEER, "--set=cluster.firewalled=false", code=2).stderr
    assert (pair.first.containers(), pair.second.containers()) == ([], [])
