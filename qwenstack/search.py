"""Binary search over whole numbers."""

from bisect import bisect_left
from collections.abc import Callable


def first_true(candidates: range, is_true: Callable[[int], bool]) -> int | None:
    """The test must stay true once it has become true."""
    position = bisect_left(candidates, True, key=is_true)
    return candidates[position] if position < len(candidates) else None


def last_true(candidates: range, is_true: Callable[[int], bool]) -> int | None:
    """The test must stay false once it has become false."""
    return first_true(candidates[::-1], is_true)
