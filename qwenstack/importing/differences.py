"""Compares the launch with what its recipe renders, and names every difference that remains."""

import json
import re
from typing import Any

from qwenstack.engines.argv import Flags, dashed
from qwenstack.engines.importer import Importer
from qwenstack.importing.reading import Reading
from qwenstack.recipe.schema import Recipe


def note_differences(flags: Flags, env: dict[str, str], recipe: Recipe, importer: Importer, reading: Reading) -> None:
    """Addresses and files are left out: they move by design, and have notes of their own."""
    launch = importer.engine.launch(recipe.model_copy(update={"extra_args": [], "name": "RECIPE-NAME"}))
    before, after = importer.meaning(flags), importer.meaning(importer.engine.dialect.syntax.read(launch.argv)[0])
    moved = {"host", "port", importer.template_flag, importer.projector_flag, *importer.model_flags}
    if recipe.chat_template is None:
        moved.discard(importer.template_flag)  # the stack may bring a template of its own
    names = [
        name for name in before | after if name not in moved and _value(before.get(name)) != _value(after.get(name))
    ]

    def written(side: Flags) -> list[str]:
        syntax, version = importer.engine.dialect.syntax, importer.engine.dialect.version(recipe).snapshot
        return [
            " ".join(syntax.write({name: side[name]}, version)) or f"no {dashed(name)}"
            for name in names
            if side.get(name) is not None
        ]

    if dropped := written(before):
        reading.note(f"Written in another form: {', '.join(dropped)}.", severity="info", code="rewritten")
    added = written(after) + [f"{name}={value}" for name, value in launch.env.items() if name not in env]
    if added:
        reading.note(
            f"The stack sets what the launch did not: {', '.join(added)}.",
            "To choose another value, set it in the recipe.",
            severity="info",
            code="added",
        )


def _value(value: Any) -> Any:
    """Numbers and JSON compare by what they say."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    try:
        return json.loads(re.sub(r"^\.", "0.", value))
    except (ValueError, TypeError, RecursionError):
        return value
