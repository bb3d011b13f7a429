"""Looks into a running engine's container."""

import re
from contextlib import suppress

from docker.errors import APIError

from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack


def received_bytes(daemon: Daemon, stack: Stack) -> int:
    """What the container has received over the network. llama.cpp downloads without a word in its log."""
    counters = output_of(daemon, stack, ["cat", "/proc/net/dev"]) or ""
    return sum(int(count) for name, count in re.findall(r"(\S+): *(\d+)", counters) if name != "lo")


def output_of(daemon: Daemon, stack: Stack, argv: list[str]) -> str | None:
    """None if the command fails or the container is not running."""
    with suppress(APIError):
        execution = daemon.sdk.api.exec_create(stack.container_id, argv)["Id"]
        output = daemon.sdk.api.exec_start(execution)
        if not daemon.sdk.api.exec_inspect(execution)["ExitCode"]:
            return output.decode(errors="replace")
    return None
