"""The firewall that a cluster's node needs before it starts.

vLLM's queues, Gloo and NCCL are bound to the link by their variables. PyTorch's store on node 0 has no such setting.
A worker needs the firewall too, since Linux takes packets for the link's address from any interface.
"""

import shlex
from collections.abc import Sequence
from ipaddress import ip_address

from qwenstack.compose import names
from qwenstack.errors import InputError
from qwenstack.recipe.nodes import for_node
from qwenstack.recipe.schema import Recipe

_REASON = "The nodes use the host's network and ask for no key, and PyTorch on node 0 listens on every interface."
_STEP = "Close each node's machine to all but its peers on the link. If ssh is not on port 22, change that first:"


def check_firewall(recipe: Recipe, machines: Sequence[str] = ()) -> None:
    """Raise for a node whose machine is not said to be closed. Reading a firewall's rules would take root.

    `machines` names every node, where all are to be started.
    """
    if not (commands := _commands_to_run(recipe)):
        return
    if machines:
        commands = [
            line
            for node, name in enumerate(machines)
            for line in [f"On {name}:", *_commands_to_run(for_node(recipe, node))]
        ]
    fix = "\n".join([_STEP, *commands, "Then run `up` with --set cluster.firewalled=true"])
    raise InputError(_REASON, fix, code="firewall-needed")


def store_port(recipe: Recipe) -> str:
    """Where node 0 keeps PyTorch's store."""
    return str(recipe.flags.get("master-port", 29501))


def firewall_header(recipe: Recipe) -> list[str]:
    if not (commands := _commands_to_run(recipe)):
        return []
    last_step = f"Then export {names.FIREWALLED_VARIABLE}=1, or render with `--set cluster.firewalled=true`."
    return [_REASON, _STEP, *commands, last_step]


def firewall_gate(recipe: Recipe) -> dict[str, str]:
    """The entry that makes Compose refuse the file. It is outside the services, so it replaces no container."""
    if not _commands_to_run(recipe):
        return {}
    message = "PyTorch would listen on every interface with no key. Run the firewall commands at the top of the file"
    return {"x-firewalled": f"${{{names.FIREWALLED_VARIABLE}:?{message}, then set this to 1}}"}


def _commands_to_run(recipe: Recipe) -> list[str]:
    """ufw comes with DGX OS, and keeps its rules over a reboot, after which Docker starts the node again."""
    cluster = recipe.cluster
    if not cluster or cluster.firewalled:
        return []
    ports = [22] if cluster.node or ip_address(recipe.bind).is_loopback else [22, recipe.port]
    peers = [address for node, address in enumerate(cluster.addresses) if node != cluster.node]
    rules = [
        *(f"allow {port}/tcp" for port in ports),
        *(shlex.join(["allow", "in", "on", cluster.interface, "from", peer]) for peer in peers),
        "default deny incoming",
        "enable",
    ]
    return [f"  sudo ufw {rule}" for rule in rules]
