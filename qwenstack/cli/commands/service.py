from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument

if TYPE_CHECKING:
    from qwenstack.stack.boot.service import BootService

command = typer.Typer(help="Start a stack at boot, with a systemd unit.", no_args_is_help=True, rich_markup_mode=None)

System = Annotated[bool, typer.Option("--system/--user", help="A system unit, which needs root, or a user unit.")]


@command.command()
def install(
    stack: StackArgument = None,
    system: System = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print the unit, and install nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write and enable the unit of a stack that has been started."""
    from qwenstack.cli.json_outputs import UnitText
    from qwenstack.stack.boot import service
    from qwenstack.stack.boot.unit import unit_text

    if not only_print:
        _show([service.install(stack, system=system)], as_json)
    elif as_json:
        output.json(UnitText(unit=unit_text(service.plan_unit(stack, system=system)[1])))
    else:
        output.data(unit_text(service.plan_unit(stack, system=system)[1]), end="")


@command.command()
def uninstall(stack: StackArgument = None, system: System = False) -> None:
    """Remove the unit. The stack keeps running."""
    from qwenstack.stack.boot import service

    removed = service.uninstall(stack, system=system)
    output.progress(f"Removed {removed}" if removed else "There is no such unit.")


@command.command()
def status(stack: StackArgument = None, system: System = False, as_json: AsJson = False) -> None:
    """Say whether each unit will start at boot; exits 1 if one will not."""
    from qwenstack.stack.boot import service

    services = service.status(stack, system=system)
    _show(services, as_json)
    raise typer.Exit(0 if all(each.starts_at_boot for each in services) else 1)


def _show(services: "list[BootService]", as_json: bool) -> None:
    from qwenstack.stack.boot.service import Services

    if as_json:
        output.json(Services(services=services))
    elif services:
        rows = [
            (each.stack, "yes" if each.starts_at_boot else "no", each.state, each.path if each.installed else "none")
            for each in services
        ]
        output.table(("STACK", "AT BOOT", "STATE", "UNIT"), rows)
        output.findings(dict.fromkeys(finding for each in services for finding in each.findings))
    else:
        output.progress("No stack has a unit. `qwenstack service install` makes one.")
