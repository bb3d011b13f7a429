"""How an engine's container tells work from a hang."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SCRIPT_FOLDER = "/etc/qwenstack"
PROBE_SECONDS = 10
"""The longest that a probe takes."""


@dataclass(frozen=True)
class HangProbe:
    command: list[str]
    """Exits with 0 if inference is idle or advances, with 124 if it stands still, and otherwise if it is not ready.

    It must neither wake the model nor disturb its cache.
    """
    files: Mapping[str, str] = field(default_factory=dict)
    """Its script, by its path in the container."""
    blind_spot: str = ""
    """Why it cannot see a hang of this recipe, as a clause after `because`."""
