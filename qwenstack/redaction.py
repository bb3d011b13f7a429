"""Keeps secrets out of everything that is printed or stored."""

import os
import re

API_KEY_VARIABLE = "QWENSTACK_API_KEY"
MASK = "[hidden]"

_SECRET_NAME = re.compile(r"(?:^|_)(?:TOKEN|API_?KEY|SECRET|SECRET_KEY|ACCESS_KEY|PASSWORD|PASSWD)$", re.IGNORECASE)
_SECRET_SHAPE = re.compile(r"\bhf_[A-Za-z0-9]{20,}|\bsk-[A-Za-z0-9_-]{20,}|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
# Masking a shorter value would shred ordinary text.
_SHORTEST_MASKED = 6


def is_secret_name(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None


def looks_secret(text: str) -> bool:
    return _SECRET_SHAPE.search(text) is not None


def redact(text: str) -> str:
    """Hide the values of this process's secret variables, and anything shaped like a token."""
    values = [os.environ[name] for name in os.environ if is_secret_name(name)]
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _SHORTEST_MASKED:
            text = text.replace(value, MASK)
    return _SECRET_SHAPE.sub(MASK, text)
