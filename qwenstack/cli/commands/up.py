from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import AimOption, Desktop
from qwenstack.cli.options import (
    Addons,
    AsJson,
    EngineFlags,
    NodeOption,
    OptionalRecipe,
    SetOption,
    StackName,
    recipe_or_default,
)
from qwenstack.cli.stack_output import print_plan, print_started


def command(
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    settings: SetOption = None,
    name: StackName = None,
    addons: Addons = None,
    node: NodeOption = None,
    aim: AimOption = None,
    desktop: Desktop = None,
    force: Annotated[bool, typer.Option("--force", help="Start even if the host seems unable to run it.")] = False,
    adapt: Annotated[bool, typer.Option("--adapt", help="When memory runs out, try ever smaller settings.")] = False,
    rollback: Annotated[bool, typer.Option(help="When the start fails, bring the last good recipe back.")] = True,
    replace: Annotated[
        list[str] | None,
        typer.Option(metavar="STACK", help="Stop this stack to make room, and bring it back if the start fails."),
    ] = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a stack, and return once the model has answered.

    A stack's name keeps its settings: `up mine --set context=4096` changes that alone. A model in RECIPE's place
    is sized for this host. Without a RECIPE or a qwenstack.yml, the model is picked too.
    """
    from qwenstack.compose.addons import addon_ports
    from qwenstack.engines import checked
    from qwenstack.errors import InputError
    from qwenstack.preparing.hosts import Hardware
    from qwenstack.preparing.prepare import prepare
    from qwenstack.runtime.daemon import connect
    from qwenstack.stack.adapt import up_adapting
    from qwenstack.stack.guest import up_by_name
    from qwenstack.stack.up import dry_run, up

    recipe, engine_flags = recipe_or_default(recipe, engine_flags)
    target = Hardware(aim=aim, desktop=desktop)
    try:
        loaded = prepare(
            recipe, settings, engine_flags, name=name, addons=addons, node=node, report=output.progress, target=target
        )
    except InputError:
        changes = bool(settings or engine_flags or name or addons or dry or replace)
        if not recipe or not (guest := up_by_name(recipe, has_changes=changes, report=output.progress)):
            raise
        print_started(guest, connect(), as_json)
        return
    checked(loaded)  # a bad recipe is reported even where Docker is missing
    daemon = connect()
    if dry:
        print_plan(
            dry_run(
                loaded, daemon, force=force, report=output.progress, settings=settings or (), replace=replace or ()
            ),
            as_json,
        )
        return
    try:
        stack = (up_adapting if adapt else up)(
            loaded,
            force=force,
            rollback=rollback,
            report=output.progress,
            daemon=daemon,
            settings=settings or (),
            replace=replace or (),
        )
    except KeyboardInterrupt:
        output.progress("\nInterrupted. `qwenstack status` shows how far it got; `up` goes on and `down` removes it.")
        raise
    print_started(stack, daemon, as_json, addon_ports(loaded))
