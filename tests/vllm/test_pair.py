"""Real vLLM serves one model from two machines, with its attention heads shared between them as in gb10-pair."""

import re
import subprocess
import sys
import time

import pytest

from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.cli import QWENSTACK
from tests.rig.machines import LAN, LINK, started
from tests.rig.model import divisible_checkpoint
from tests.rig.pair import NAME, pair_of
from tests.rig.tools import call

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(2400, func_only=True)]

# Each line of input publishes the folder as a new commit.
HUB = """
import pathlib, sys
from tests.hub.stand_in_hub import serving
with serving(sys.argv[1]) as hub:
    print(hub.url, flush=True)
    files = {file.name: file.read_bytes() for file in pathlib.Path(sys.argv[2]).iterdir() if file.is_file()}
    for _ in sys.stdin:
        print(hub.publish(files), flush=True)
"""


@pytest.fixture
def pair(vllm_image, tmp_path):
    """vLLM's own images have curl, with which a remote host downloads. The rig's has not."""
    image = f"qwenstack-rig/vllm-curl:{vllm_image.rpartition(':')[2]}"
    install = "apt-get update && apt-get install -y --no-install-recommends curl"
    (tmp_path / "Dockerfile").write_text(f"FROM {vllm_image}\nRUN command -v curl || ({install})\n")
    call("docker", "build", "--tag", image, tmp_path)
    with pair_of(image, tmp_path, model=REPOSITORY) as pair:
        yield pair


@pytest.fixture
def publish(pair):
    serve, pipe = [sys.executable, "-c", HUB, LAN[0], divisible_checkpoint()], subprocess.PIPE
    with started(pair.first, *serve, stdin=pipe, stdout=pipe, text=True) as hub:
        pair.env["HF_ENDPOINT"] = hub.stdout.readline().strip()

        def new_commit():
            print(file=hub.stdin, flush=True)
            return hub.stdout.readline().strip()

        yield new_commit


def answers_rightly(pair):
    return "right answer" in pair.run("check", "--quick", "--only=chat").stdout


def commits_on(machine):
    return [folder.name for folder in machine.home.glob(".cache/huggingface/hub/*/snapshots/*")]


def listening_beyond_the_link(machine, address):
    sockets = [line.split()[4] for line in machine.must("ss", "-Hltunp").splitlines() if "VLLM" in line]
    assert sockets
    return [socket for socket in sockets if not socket.startswith(f"{address}:")]


def test_one_up_serves_from_both_and_a_lost_node_is_named(pair, publish):
    first, second = pair.first, pair.second
    commit = publish()
    pair.run("pull", pair.recipe)
    publish()  # the Hub moves on before the second machine downloads

    started_up = pair.up("--peer", "second").stderr
    assert commits_on(first) == commits_on(second) == [commit]
    assert not re.search(r"(?m)^\[.*\] download", started_up)
    assert answers_rightly(pair)
    assert re.search(r"(?m)^node 1 \| \(Worker_TP1 .*Loading weights took", pair.run("logs").stdout)
    assert listening_beyond_the_link(first, LINK[0]) == ["*:29501"]
    assert listening_beyond_the_link(second, LINK[1]) == []
    assert pair.status()["state"] == "ready"

    # vLLM's /health on node 0 goes on passing.
    second.must("docker", "restart", "--time=0", *second.running())
    assert [node["state"] for node in pair.status(code=1)["nodes"]] == ["ready", "lost"]
    assert "Node 1 (second) is lost" in pair.run("check", "--quick", code=1).stderr
    pair.run("restart")
    assert pair.status()["state"] == "ready"

    first.must("docker", "restart", "--time=0", *first.running())
    while " ready " not in first.run(*QWENSTACK, "status").stdout.splitlines()[1]:
        time.sleep(10)
    assert "node 0 has gone" in pair.run("logs", "--node", 1).stdout
    assert answers_rightly(pair)

    with second.unplugged("lan0", "link0"):
        assert "Node 1 (second) does not answer" in pair.run("status", code=1).stdout
        assert "Node 1 (second) does not answer" in pair.run("check", "--quick", code=1).stderr
        assert f"{NAME} remains on node 1 (second)" in pair.run("down", code=1).stderr
    assert (first.containers(), len(second.containers())) == ([], 1)
    pair.run("down")
    assert second.containers() == []
