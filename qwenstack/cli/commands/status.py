import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument
from qwenstack.findings import errors_in


def command(stack: StackArgument = None, as_json: AsJson = False) -> None:
    """Show what each stack is doing. Exits 1 if one is open that should have a key."""
    from qwenstack.cli.json_outputs import StackList, StackStatus
    from qwenstack.stack.status import status
    from qwenstack.stack.vitals import summary

    rows = [StackStatus.of_status(found) for found in status(stack)]
    if as_json:
        output.json(StackList(stacks=rows))
    elif rows:
        columns = ("name", "state", "url", "model", "activity", "detail")
        cells = [
            vars(row) | {"url": " ".join(row.urls) or row.url, "activity": summary(row.restarts, row.activity)}
            for row in rows
        ]
        output.table([key.upper() for key in columns], [[row[key] or "" for key in columns] for row in cells])
        for row in rows:
            if row.models:
                output.data(f"\nThe models of {row.name}:")
                output.table(["MODEL", "STATE"], [list(pair) for pair in row.models.items()])
            if others := [f"{port} ({port.service})" for port in row.ports if f"//{port}" not in (row.url or "")]:
                output.data(f"\nDocker publishes for {row.name}: {', '.join(others)}")
            output.findings(row.findings)
            if row.last_death:
                output.data(f"\nThe last death of {row.name}:\n{row.last_death}")
    else:
        output.progress("There is no stack. Start one with `qwenstack up`.")
    if any(errors_in(row.findings) for row in rows):
        raise typer.Exit(1)
