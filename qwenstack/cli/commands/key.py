from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import StackArgument
from qwenstack.errors import InputError


def command(
    stack: StackArgument = None,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Make a new key first. A running stack starts again with it.")
    ] = False,
    add: Annotated[str | None, typer.Option(metavar="NAME", help="Print a new key for this person.")] = None,
    revoke: Annotated[str | None, typer.Option(metavar="NAME", help="End this person's key.")] = None,
    list_: Annotated[bool, typer.Option("--list", help="Show who has a key.")] = False,
    authority: Annotated[
        bool, typer.Option("--authority", help="Print the certificate with which clients trust its HTTPS.")
    ] = False,
) -> None:
    """Print a stack's API key, or give people their own. Those need the proxy add-on, and take effect at once."""
    from qwenstack.clients.renewing import renew_client_keys
    from qwenstack.stack.key import key
    from qwenstack.stack.team import https, people

    if [rotate, add is not None, revoke is not None, list_, authority].count(True) > 1:
        raise InputError("--rotate, --add, --revoke, --list and --authority exclude each other.", "Give one of them.")
    if add is not None:
        output.data(people.add_person(stack, add))
        output.progress("Hand it on now. Only its hash is kept, so it cannot be shown again.")
    elif revoke is not None:
        people.revoke_person(stack, revoke)
        output.progress("That key is refused from now on. An answer that has begun still ends.")
    elif list_:
        output.table(["NAME", "ADDED"], [[person.name, person.added] for person in people.list_people(stack)])
    elif authority:
        output.data(https.authority(stack).strip())
    else:
        output.data(key(stack, rotate=rotate, report=output.progress))
        if rotate:
            renew_client_keys(output.progress)
