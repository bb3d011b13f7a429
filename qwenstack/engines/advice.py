"""Fixes in the words of the engine and the model that they are for."""

import re

from qwenstack.engines import all_engines, engine_named
from qwenstack.facts.families import Family


def worded(fix: str, engine: str | None, family: Family) -> str:
    """Fills each `<field>` of `Advice`. For a server of unknown make, every engine's words are given."""

    def filled(field: re.Match[str]) -> str:
        engines = [engine_named(engine)] if engine else all_engines()
        words = {each.title: getattr(each.advice, field[1]).format(**vars(family)) for each in engines}
        return ", ".join(text if engine else _on(title, text) for title, text in words.items() if text)

    return re.sub(r"<([a-z]+_[a-z]+)>", filled, fix).strip()


def _on(title: str, text: str) -> str:
    return f"On {title}: {text}" if text.endswith(".") else f"{text} on {title}"
