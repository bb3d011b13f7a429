"""How peers are named, and what is held against them before a start."""

import json
from types import SimpleNamespace

import pytest

from qwenstack import load_recipe
from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.runtime.daemon import Daemon
from qwenstack.stack.cluster.link import interfaces_in, link_faults
from qwenstack.stack.cluster.nodes import Node, nodes_for, peer_urls
from qwenstack.stack.cluster.sameness import check_same_model
from qwenstack.stack.deployment import Deployment
from qwenstack.stack.plan import Plan
from qwenstack.state.stacks import save_peers, stack_folder

HERE = "unix:///var/run/docker.sock"
NODES = [Node(0, HERE), Node(1, "ssh://spark2")]


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("spark2", "ssh://spark2"),
        (" me@spark-2.local ", "ssh://me@spark-2.local"),
        ("me@10.0.0.2:2222", "ssh://me@10.0.0.2:2222"),
        ("SSH://me@[fd00::2]/", "ssh://me@[fd00::2]"),
        ("tcp://spark2:2376", "tcp://spark2:2376"),
    ],
)
def test_a_peer_is_written_as_for_ssh_or_docker(typed, url):
    assert peer_urls(load_recipe("gb10-pair"), [typed]) == [url]


@pytest.mark.parametrize(
    ("recipe", "options", "said"),
    [
        ("gb10-pair", ["--peer="], "names no machine"),
        ("gb10-pair", ["--peer=-v"], "names no machine"),
        ("gb10-pair", ["--peer=me:hunter2@spark2"], "names no machine"),
        ("gb10-pair", ["--peer=spark2:70000"], "names no machine"),
        ("gb10-pair", ["--peer=[:::]"], "names no machine"),
        ("gb10-pair", ["--peer=spark1,spark2"], "This Docker host is node 0"),
        ("gb10-pair", ["--peer=spark2", "--node=1"], "Give one of the two"),
        ("gb10-fp8", ["--peer=spark2"], "runs on one machine"),
    ],
)
def test_a_wrong_peer_is_refused_before_docker_is_asked(run, recipe, options, said):
    done = run("up", recipe, *options, env={"DOCKER_HOST": "unix:///absent"})
    assert (done.returncode, said in done.stderr, "hunter2" in done.stderr) == (2, True, False), done.stderr


def test_a_stack_keeps_its_machines():
    pair = load_recipe("gb10-pair")
    assert nodes_for(pair, [], HERE) == []
    save_peers("local", pair.name, ["ssh://spark2"])
    assert nodes_for(pair, [], HERE) == nodes_for(pair, ["spark2"], HERE) == NODES
    for settings, peers in (([], ["spark3"]), (["cluster.node=1"], []), (["cluster=null"], [])):
        with pytest.raises(InputError, match="qwenstack down gb10-pair"):
            nodes_for(load_recipe("gb10-pair", settings), peers, HERE)
    (stack_folder("local", pair.name) / "peers.json").write_text('{"version": 1, "peers": 2}')
    with pytest.raises(QwenstackError, match="cannot be read"):
        nodes_for(pair, [], HERE)


def machine(**addresses):
    """An interface whose address ends in `!` has no carrier."""
    links = [
        {
            "ifname": name,
            "flags": ["UP", "NO-CARRIER" if address.endswith("!") else "LOWER_UP"],
            "mtu": 1500,
            "addr_info": [{"local": address.rstrip("!"), "prefixlen": 24, "scope": "global"}],
        }
        for name, address in addresses.items()
    ]
    return interfaces_in(json.dumps(links))


def test_a_cable_in_the_other_port_is_found():
    cluster = load_recipe("gb10-pair").cluster
    right = [machine(enp1s0f1np1=address) for address in cluster.addresses]
    assert link_faults(cluster, dict(zip(NODES, right, strict=True))) == []
    moved = [machine(enp1s0f1np1=f"192.168.100.1{n}!", other=f"10.0.0.{n + 1}", docker0="172.17.0.1") for n in (0, 1)]
    [fault] = link_faults(cluster, dict(zip(NODES, moved, strict=True)))
    assert "enp1s0f1np1 is down on node 1 (spark2)" in fault.cause
    offered = [line.strip() for line in fault.fix.splitlines() if "--set" in line]
    assert offered == ["--set cluster.interface=other --set cluster.addresses=10.0.0.1,10.0.0.2"]


def plan_with_cache(folder, commit, revision):
    repository = folder / "hub/models--acme--tiny"
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    recipe = load_recipe("gb10-pair", ["model=acme/tiny"]).model_copy(update={"revision": revision})
    return Plan(Deployment(recipe, recipe, {"QWENSTACK_MODELS": str(folder)}, None, {}), None, ())


@pytest.mark.parametrize("revision", [None, "a" * 40])
def test_caches_at_different_commits_are_refused(tmp_path, revision):
    """As when the Hub is out of reach, and each machine is left to what it has."""
    here = Daemon(HERE, None)
    node = SimpleNamespace(connect=lambda: here)
    head, same, other = (plan_with_cache(tmp_path / str(n), c * 40, revision) for n, c in enumerate("aab"))
    check_same_model(head, same, here, node)
    with pytest.raises(HostError, match=f"node 0 has the commit {'a' * 40}"):
        check_same_model(head, other, here, node)


def test_a_link_address_is_read_as_ip_prints_it_and_a_name_is_refused():
    recipe = load_recipe("gb10-pair", ["cluster.addresses=10.0.0.1/24, 10.0.0.2/24"])
    assert recipe.cluster.addresses == ["10.0.0.1", "10.0.0.2"]
    with pytest.raises(InputError, match="`ip address` shows"):
        load_recipe("gb10-pair", ["cluster.addresses=spark1,spark2"])
