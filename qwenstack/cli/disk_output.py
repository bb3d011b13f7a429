"""Prints what `disk` and `rm` find, and asks before they remove it."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from qwenstack.cli import output
from qwenstack.errors import InputError
from qwenstack.plain import size_text
from qwenstack.tables import aligned

if TYPE_CHECKING:
    from qwenstack.stack.disk.inventory import DiskItem

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")]


def table_of(items: list["DiskItem"]) -> str:
    rows = [
        [
            item.kind,
            item.name,
            "" if item.bytes is None else size_text(item.bytes),
            f"{item.last_used.astimezone():%Y-%m-%d}" if item.last_used else "",
            ", ".join(item.needed_by) or (f"nothing; {item.kept_because}" if item.kept_because else "nothing"),
        ]
        for item in items
    ]
    return "\n".join(aligned(["KIND", "NAME", "SIZE", "LAST USE", "NEEDED BY"], rows))


def total(items: list["DiskItem"]) -> str:
    return size_text(sum(item.bytes or 0 for item in items))


def asking(yes: bool) -> Callable[[list["DiskItem"]], bool]:
    def agreed(items: list["DiskItem"]) -> bool:
        typer.echo(table_of(items), err=True)
        if not yes and not sys.stdin.isatty():
            raise InputError("Nothing was removed, since there is no terminal to ask.", "Add --yes.")
        return yes or typer.confirm(f"Remove these {total(items)}?", err=True)

    return agreed


def print_removed(removed: list["DiskItem"]) -> None:
    output.progress(f"Removed {total(removed)}." if removed else "Nothing was removed.")
