"""What a stack's proxy has counted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DayOfUse:
    day: str
    """In UTC."""
    person: str
    requests: int
    prompt_tokens: int
    """With those that came from the cache."""
    generated_tokens: int
    seconds: float
    """From each request's arrival to the end of its answer, added up."""
