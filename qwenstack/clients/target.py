"""What a client needs to know about a stack."""

from dataclasses import dataclass

from qwenstack.facts.families import Family


@dataclass(frozen=True)
class Target:
    name: str
    engine: str
    engine_version: str | None
    models: list[str]
    """Every name that the server answers to; the first is the usual one."""
    context: int | None
    """Of one request."""
    has_key: bool
    bind: str
    port: int
    container_port: int
    on_host_network: bool
    family: Family
