"""The settings that a search varies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AliasChoices, Field

Point = dict[str, str]
"""One value for each knob of a search."""


def point_text(point: Point) -> str:
    return " ".join(f"{knob}={value}" for knob, value in point.items())


def split_text(shares: Iterable[float]) -> str:
    return "/".join(f"{share:g}" for share in shares)


@dataclass(frozen=True)
class Knob:
    """A recipe setting, with the values that a search may give it."""

    name: str
    values: tuple[str, ...]
    first_try: Annotated[str | None, Field(validation_alias=AliasChoices("first_try", "hunch"))] = None
    """The value that is likeliest to win. Runs that release 0.1 stored call it `hunch`."""

    @classmethod
    def of(cls, name: str, values: Iterable[object], first_try: object = None) -> "Knob":
        return cls(name, tuple(dict.fromkeys(map(str, values))), None if first_try is None else str(first_try))

    @property
    def is_ordered(self) -> bool:
        return all(value.isdecimal() for value in self.values)

    def including(self, value: str) -> "Knob":
        knob = replace(self, values=tuple(dict.fromkeys((*self.values, value))))
        return replace(knob, values=tuple(sorted(knob.values, key=int))) if knob.is_ordered else knob
