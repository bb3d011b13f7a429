"""Plain data, as JSON and YAML hold it."""

import json
import re
from collections.abc import Callable
from typing import Any


def parse_json(text: str) -> Any:
    """None when the text is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def map_texts(data: Any, change: Callable[[str], Any], change_key: Callable[[str], Any] = lambda key: key) -> Any:
    """A copy in which every text is changed, however deep it lies."""
    if isinstance(data, dict):
        return {change_key(key): map_texts(item, change, change_key) for key, item in data.items()}
    if isinstance(data, list):
        return [map_texts(item, change, change_key) for item in data]
    return change(data) if isinstance(data, str) else data


def bytes_in(size: str) -> int | None:
    """Reads a size that has a unit, such as `24 GiB`, `24GB` or `512m`. Memory is sold in binary units, so all are."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?)\s*([kmgt])i?b?", size.strip().lower())
    return round(float(found[1]) * 1024 ** " kmgt".index(found[2])) if found else None


def size_text(size: float) -> str:
    """Writes the size of a file in decimal units, as the Hub and Docker do."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
