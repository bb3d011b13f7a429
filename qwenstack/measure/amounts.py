"""The counts and lists that check, bench and tune take, as typed in a shell or as Python values."""

import re
from collections.abc import Sequence
from typing import Literal

from qwenstack.errors import InputError

MAX_TOKENS = 2 * 1024 * 1024
SHORTEST_PROMPT = 64
MAX_STREAMS = 200

Amounts = Sequence[int | str] | int | None


def words(values: Amounts) -> list[str]:
    """An option's values, whether it was repeated or given a comma list."""
    listed = str(values) if isinstance(values, int | str) else ",".join(map(str, values or ()))
    return [word.strip().lower() for word in listed.split(",") if word.strip()]


def count(text: int | str, option: str, least: int = 1, most: int = MAX_TOKENS) -> int:
    from qwenstack.recipe.values import parse_count

    try:
        number = int(parse_count(str(text)))
    except ValueError:
        number = least - 1
    if not least <= number <= most:
        fix = f"Give a whole number from {least} to {most:,}; 8k is 8192."
        raise InputError(f"{option} cannot be {str(text)[:40]!r}.", fix)
    return number


def counts(values: Amounts, option: str, least: int = 1, most: int = MAX_TOKENS) -> list[int]:
    numbers = words(values) or [""]
    if any(re.fullmatch(r"0\d\d", number) for number in numbers):
        raise InputError(f"In {option} a comma parts two values.", "Write 131072 or 128k, not 131,072.")
    return [count(number, option, least, most) for number in numbers]


def recall_length(text: int | str | None) -> int | Literal["full"] | None:
    if text is None:
        return None
    return "full" if str(text).strip().lower() == "full" else count(text, "--recall")
