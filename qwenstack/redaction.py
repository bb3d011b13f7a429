"""Keeps secrets and control codes out of everything that is printed or stored."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

API_KEY_VARIABLE = "QWENSTACK_API_KEY"
MASK = "[hidden]"

_SECRET_NAME = re.compile(r"(?:^|_)(?:TOKEN|API_?KEY|SECRET|SECRET_KEY|ACCESS_KEY|PASSWORD|PASSWD)$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(r"\bhf_[A-Za-z0-9]{20,}|\bsk-[A-Za-z0-9_-]{20,}|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
_HOME = re.compile(r"(?<![\w~])(?:/(?:var/)?home|(?:/mnt/[a-z])?/Users)/[^/\s]+")
# Masking a shorter value would shred ordinary text.
SHORTEST_SECRET = 6


def is_secret_name(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None


def looks_secret(text: str) -> bool:
    return _SECRET_SHAPE.search(text) is not None


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [env[name] for name in env if is_secret_name(name) and len(env[name]) >= SHORTEST_SECRET]


def redact(text: str, also: Iterable[str] = ()) -> str:
    """Hide the values of this process's secret variables, those in `also`, and anything shaped like a token."""
    known = [*secrets_in(os.environ), *(value for value in also if len(value) >= SHORTEST_SECRET)]
    for value in sorted(known, key=len, reverse=True):
        text = text.replace(value, MASK)
    return _SECRET_SHAPE.sub(MASK, text)


def shareable(text: str) -> str:
    """Fit to be posted: without secrets, and with `~` for a home folder, be it this user's or one on another host."""
    text = redact(text)
    if own := str(Path.home()).rstrip("/"):
        text = re.sub(rf"(?<![\w~]){re.escape(own)}(?![\w.-])", "~", text)
    return _HOME.sub("~", text)


def printable(text: str, instead: str = " ") -> str:
    """One line that cannot steer a terminal, nor end a comment."""
    return "".join(character if character.isprintable() else instead for character in text)
