"""A run's turns, summed up for tables and plots."""

from dataclasses import dataclass
from statistics import median

from qwenstack.facts.sessions import Session, Turn

_CACHE_WORDS = {
    "works": "The prompt cache works: later turns reused {reused:.0%} of the prompt before.",
    "misses": "The prompt cache misses: later turns reused only {reused:.0%} of the prompt before.",
    "unused": "The prompt cache is not used: every turn reads the whole session again.",
    "unreported": "The server reports no cache hit, but its waits grow more slowly than the prompt, as with a cache.",
}


@dataclass(frozen=True)
class TurnMedians:
    """The medians of the turns that have the same number in equally crowded sessions."""

    number: int
    concurrency: int
    prompt_tokens: float
    cached_share: float
    wait: float
    generation_speed: float | None


def steps(session: Session | None) -> list[TurnMedians]:
    alike: dict[tuple[int, int], list[Turn]] = {}
    for turn in session.turns if session else []:
        alike.setdefault((turn.concurrency, turn.number), []).append(turn)
    found = []
    for (concurrency, number), turns in sorted(alike.items()):
        speeds = [turn.generation_speed for turn in turns if turn.generation_speed]
        found.append(
            TurnMedians(
                number,
                concurrency,
                prompt_tokens=median(turn.prompt_tokens for turn in turns),
                cached_share=median(turn.cached_tokens / max(turn.prompt_tokens, 1) for turn in turns),
                wait=median(turn.wait for turn in turns),
                generation_speed=median(speeds) if speeds else None,
            )
        )
    return found


def cache_notes(session: Session | None) -> list[str]:
    if not (session and session.cache):
        return []
    return [_CACHE_WORDS[session.cache].format(reused=session.reused or 0), *filter(None, [session.cure])]
