from enum import StrEnum
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, OptionalRecipe, SetOption, required_recipe


class _Only(StrEnum):
    image = "image"
    model = "model"


def command(
    source: OptionalRecipe = None,
    only: Annotated[_Only | None, typer.Option(help="Move this pin, and keep the other.")] = None,
    settings: SetOption = None,
    as_json: AsJson = False,
) -> None:
    """Move a recipe's pins to what its tag and branches mean today."""
    from qwenstack.cli.json_outputs import MovedPin, Upgrade
    from qwenstack.loading import load_recipe
    from qwenstack.preparing.locking import SUBJECTS, upgrade
    from qwenstack.preparing.remembered import refuse_stack

    source, _ = required_recipe(source)
    refuse_stack(source)
    subjects = [subject for subject in SUBJECTS if only in (None, subject)]
    result = upgrade(load_recipe(source, settings or ()), source, subjects)
    before, after = result.before, result.after
    moved = [
        MovedPin(field=field, before=before.get(field), to=after.get(field))
        for field in before | after
        if before.get(field) != after.get(field)
    ]
    if as_json:
        output.json(Upgrade(lock=result.path, moved=moved, pins=after))
        return
    for move in moved:
        output.data(f"{move.field}: {move.before or 'not pinned'} -> {move.to or 'not pinned'}")
    output.progress(f"Wrote {result.path}. To start it: qwenstack up {source}" if moved else "Nothing has moved.")
