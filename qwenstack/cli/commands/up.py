from contextlib import nullcontext
from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.hardware_options import AimOption, Desktop, Streams
from qwenstack.cli.measuring import signals_interrupt
from qwenstack.cli.options import (
    Addons,
    AsJson,
    EngineFlags,
    NodeOption,
    OptionalRecipe,
    Peers,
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
    peers: Peers = None,
    node: NodeOption = None,
    aim: AimOption = None,
    streams: Streams = None,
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
    from qwenstack.clients.renewing import renew_client_keys
    from qwenstack.compose.addons import addon_ports
    from qwenstack.preparing.hosts import Hardware
    from qwenstack.preparing.prepare import prepare
    from qwenstack.stack.adapt import bring_up_adapting
    from qwenstack.stack.docker_host import DockerHost
    from qwenstack.stack.guest import guest_meant_by, start_guest
    from qwenstack.stack.resolve import UpRequest
    from qwenstack.stack.up import bring_up, dry_run

    recipe, engine_flags = recipe_or_default(recipe, engine_flags)
    if guest := guest_meant_by(recipe):
        host = DockerHost.current(output.progress)
        has_changes = any([settings, engine_flags, name, addons, dry, replace, peers])
        print_started(start_guest(guest, host, has_changes=has_changes), host.daemon, as_json)
        return
    target = Hardware(aim=aim, desktop=desktop, streams=streams)
    loaded = prepare(
        recipe, settings, engine_flags, name=name, addons=addons, node=node, report=output.progress, target=target
    )
    request = UpRequest(loaded, force, rollback, settings or (), replace or (), peers=peers or ())
    host = DockerHost.current(output.progress)
    if dry:
        print_plan(dry_run(request, host), as_json)
        return
    try:
        # One machine's start can go on by itself. Half a cluster would only hold a GPU.
        with signals_interrupt() if loaded.cluster else nullcontext():
            stack = bring_up_adapting(request, host) if adapt else bring_up(request, host)
    except KeyboardInterrupt:
        output.progress("\nInterrupted. `qwenstack status` shows how far it got; `up` goes on and `down` removes it.")
        raise
    renew_client_keys(output.progress)
    print_started(stack, host.daemon, as_json, addon_ports(loaded))
