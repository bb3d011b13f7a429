"""What `bench --agent` and `check --soak` record of an agent's sessions, in the form in which it is stored."""

from typing import Literal

from qwenstack.facts.results import Record

CacheVerdict = Literal["works", "misses", "unused", "unreported"]


class Turn(Record):
    number: int
    """Within its session, from 1."""
    concurrency: int = 1
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    wait: float
    """Seconds to the first token."""
    generation_speed: float | None = None


class Session(Record):
    """A soak keeps the turns of all its sessions, and does not judge the cache."""

    turns: list[Turn]
    cache: CacheVerdict | None = None
    reused: float | None = None
    """The share of each earlier prompt that the next turn took from the cache, over the later half of the turns."""
    cure: str = ""
