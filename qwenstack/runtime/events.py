"""What Docker remembers of a container's past."""

from typing import Any

from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, timestamp


def ran_out_of_memory(daemon: Daemon, stack: Stack, since: float = 0) -> bool:
    """A restart wipes the container's own OOMKilled mark. The event stays, among the daemon's last few hundred."""
    if stack.oom_killed:
        return True
    # By the daemon's clock, since an end that lies in its future is waited for. The SDK's types lack fractions.
    now: Any = f"{timestamp(daemon.sdk.api.info()['SystemTime']):.6f}"
    filters = {"container": stack.container_id, "event": "oom"}
    return bool(list(daemon.sdk.api.events(since=max(1, int(since)), until=now, filters=filters, decode=True)))
