from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument


def command(stack: StackArgument = None, as_json: AsJson = False) -> None:
    """Show what each stack is doing."""
    from qwenstack.workflows.status import status

    rows = [found.to_json() for found in status(stack)]
    if as_json:
        output.json({"stacks": rows})
    elif rows:
        columns = ("name", "state", "url", "model", "detail")
        output.table([column.upper() for column in columns], [[row[key] or "" for key in columns] for row in rows])
    else:
        output.progress("There is no stack. Start one with `qwenstack up`.")
