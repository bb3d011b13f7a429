"""Looks into an engine's container."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker.errors import APIError

from qwenstack.recipe.schema import Mount
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.oneshot import GpuGrant
from qwenstack.runtime.stacks import Stack, environment_of


@dataclass(frozen=True)
class Setup:
    argv: list[str]
    env: dict[str, str]
    mounts: list[Mount]
    gpus: GpuGrant


def setup_of(daemon: Daemon, stack: Stack) -> Setup:
    """For another container that is to see the same model and GPUs."""
    found = daemon.sdk.api.inspect_container(stack.container_id)
    given = found["HostConfig"]
    devices = [f"{device['PathOnHost']}:{device['PathInContainer']}" for device in given.get("Devices") or []]
    gpus = GpuGrant(given.get("DeviceRequests") or [], devices, given.get("GroupAdd") or [])
    mounts = [Mount(source=m["Source"], target=m["Destination"], read_only=not m["RW"]) for m in found["Mounts"]]
    return Setup(found["Config"]["Cmd"] or [], environment_of(found), mounts, gpus)


def received_bytes(daemon: Daemon, stack: Stack) -> int:
    """What the container has received over the network. llama.cpp downloads without a word in its log."""
    if stack.on_host_network and not _may_download(daemon, stack):
        return 0  # the counters are the whole machine's, and hold the traffic between nodes
    counters = output_of(daemon, stack, ["cat", "/proc/net/dev"]) or ""
    return sum(int(count) for name, count in re.findall(r"(\S+): *(\d+)", counters) if name != "lo")


def _may_download(daemon: Daemon, stack: Stack) -> bool:
    env = setup_of(daemon, stack).env
    return "HF_TOKEN" in env and not env.get("HF_HUB_OFFLINE")  # a stack with a local model has neither


def ram_in_use(daemon: Daemon, stack: Stack) -> int | None:
    """The container's own memory, without the files that the kernel caches for it. cgroup v1 calls that `rss`."""
    with suppress(APIError):
        stats: Any = daemon.sdk.api.stats(stack.container_id, stream=False)
        counts = stats.get("memory_stats", {}).get("stats", {})
        return int(counts.get("anon", counts.get("rss", 0))) or None
    return None


def output_of(daemon: Daemon, stack: Stack, argv: list[str]) -> str | None:
    """None if the command fails or the container is not running."""
    with suppress(APIError):
        execution = daemon.sdk.api.exec_create(stack.container_id, argv)["Id"]
        output = daemon.sdk.api.exec_start(execution)
        if not daemon.sdk.api.exec_inspect(execution)["ExitCode"]:
            return output.decode(errors="replace")
    return None
