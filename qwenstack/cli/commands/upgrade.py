from enum import StrEnum
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, OptionalRecipe, SetOption, recipe_or_default, required_recipe
from qwenstack.errors import InputError


class _Only(StrEnum):
    image = "image"
    model = "model"


def command(
    source: OptionalRecipe = None,
    only: Annotated[_Only | None, typer.Option(help="Move this, and keep the other.")] = None,
    settings: SetOption = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Say what is newer for a stack, and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Keep a stack's upgrade even if it is slower.")] = False,
    as_json: AsJson = False,
) -> None:
    """Move a stack to a newer engine and model revision, or a locked recipe's pins.

    A stack is checked and measured before and after, and is rolled back if it does worse.
    """
    from qwenstack.measure.upgrade import upgrade_stack
    from qwenstack.preparing.remembered import stack_to_upgrade
    from qwenstack.stack.docker_host import DockerHost

    source, _ = recipe_or_default(source)
    if not (name := stack_to_upgrade(source)):
        if dry or force:
            raise InputError(f"--dry-run and --force are for a stack, and {source} is none.", "Name it as stack:NAME.")
        _move_pins(required_recipe(source)[0], only, settings or [], as_json)
        return
    host = DockerHost.current(output.progress)
    result = upgrade_stack(name, host, only=only, settings=settings or (), dry=dry, force=force)
    if as_json:
        output.json(result)
        return
    for line in [*map(str, result.moves), *result.figures]:
        output.data(line)
    if result.better_model:
        output.data(f"{result.better_model} `qwenstack init` writes its recipe.")
    if not result.moves:
        output.progress(f"Nothing newer is known for {name}.")
    else:
        output.progress(f"{name} is upgraded." if result.applied else "This was a dry run, and nothing has changed.")


def _move_pins(source: str, only: str | None, settings: list[str], as_json: bool) -> None:
    from qwenstack.cli.json_outputs import MovedPin, Upgrade
    from qwenstack.loading import load_recipe
    from qwenstack.preparing.locking import upgrade
    from qwenstack.preparing.remembered import refuse_stack

    refuse_stack(source)
    result = upgrade(load_recipe(source, settings), source, only)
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
