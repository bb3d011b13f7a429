"""The nodes run one computation, so they must have the same image and the same weights."""

import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath

from qwenstack.compose.names import MODELS_VARIABLE
from qwenstack.errors import HostError
from qwenstack.hub.commits import hub_models
from qwenstack.recipe.locations import DEFAULT_REVISION, is_commit, repository_folder
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import local_image
from qwenstack.runtime.machine import machine_of
from qwenstack.stack.cluster.nodes import Node
from qwenstack.stack.plan import Plan


def check_same_image(our_name: str, their_name: str, head: Daemon, node: Node) -> None:
    """By their layers, since Docker's two image stores give one image different ids."""
    ours, theirs = local_image(head, our_name), local_image(node.connect(), their_name)
    if ours and theirs and ours.layers == theirs.layers:
        return
    image = shlex.quote(our_name)
    raise HostError(
        f"{node.title} has {'another' if theirs else 'no'} image under the name {their_name}, and needs node 0's.",
        f"Copy it: docker save {image} | docker -H {node.url} load",
        code="images-differ",
    )


def check_same_model(head: Plan, worker: Plan, head_daemon: Daemon, node: Node) -> None:
    daemon = node.connect()
    models = zip(hub_models(head.wanted.running), hub_models(worker.wanted.running), strict=True)
    for ours, theirs in models if machine_of(head_daemon) and machine_of(daemon) else []:
        here, there = stored_commit(ours, head, head_daemon), stored_commit(theirs, worker, daemon)
        if here != there:
            raise HostError(
                f"Of {ours.model}, node 0 has the commit {here or 'none'}, and {node} has {there or 'none'}.",
                "Try again when the Hub is in reach, or copy the model's folder from one Hub cache to the other.",
                code="models-differ",
            )
    sizes, other_sizes = _weight_sizes(head.stamps), _weight_sizes(worker.stamps)
    if head.stamps and worker.stamps and (differing := {name for name, _ in sizes ^ other_sizes}):
        raise HostError(
            f"{head.wanted.recipe.model} is not the same on {node}: see {', '.join(sorted(differing)[:3])}.",
            "Copy the folder there again.",
            code="models-differ",
        )


def stored_commit(model: Recipe, plan: Plan, daemon: Daemon) -> str | None:
    """The commit that the engine would find in this host's cache. None also where the host has no shell."""
    machine, cache = machine_of(daemon), plan.wanted.variables.get(MODELS_VARIABLE)
    if not machine:
        return None
    folder, revision = f"{cache}/{repository_folder(model.model)}", model.revision or DEFAULT_REVISION
    commit = revision if is_commit(revision) else machine.read(f"{folder}/refs/{revision}").strip()
    return commit if commit and machine.has(f"{folder}/snapshots/{commit}") else None


def _weight_sizes(stamps: Mapping[str, str]) -> set[tuple[str, str]]:
    """A folder of one's own has no commit, and hashing it would outlast the start."""
    files = {PurePosixPath(path).name: stamp.partition(":")[0] for path, stamp in stamps.items()}
    return {(name, size) for name, size in files.items() if name.endswith((".safetensors", ".bin", "config.json"))}
