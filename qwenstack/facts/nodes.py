"""One machine's part in a stack that has several."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeStatus:
    node: int
    host: str
    state: str
    """As a stack's, or `unreachable`."""
