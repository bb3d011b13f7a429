"""What a client needs to know about a stack."""

from dataclasses import dataclass, field

from qwenstack.facts.families import Family


@dataclass(frozen=True)
class ServedStack:
    name: str
    engine: str | None
    """None for a server of unknown make."""
    engine_version: str | None
    models: list[str]
    """Every name that the server answers to; the first is the usual one."""
    context: int | None
    """Of one request."""
    has_key: bool
    bind: str
    port: int | None
    """None for a stack that publishes none."""
    inner_url: str
    """Where it answers on its Docker network."""
    network: str
    on_host_network: bool
    family: Family
    is_stack: bool = True
    """False for a server that is known only by its URL."""
    served: dict[str, int | None] = field(default_factory=dict)
    """Where there are several models, the name and the context of each."""
    with_images: frozenset[str] = frozenset()
    """The models that take images."""
    scheme: str = "http"
    """Of its published port."""
    trust_file: str = ""
    """The certificates that vouch for it, where the public authorities do not."""
    daemon_key: str = "url"
    """Tells stacks of one name on different Docker hosts apart."""
