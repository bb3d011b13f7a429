from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson, StackArgument


def command(
    stack: StackArgument = None,
    days: Annotated[int, typer.Option(min=1, max=400, help="How many days to show, counting today.")] = 31,
    as_json: AsJson = False,
) -> None:
    """Show each person's requests, tokens and time. The proxy add-on counts them, by day in UTC."""
    from qwenstack.cli.json_outputs import UsageList
    from qwenstack.stack.team.usage import usage

    rows = usage(stack, days)
    if as_json:
        output.json(UsageList(usage=rows))
    elif rows:
        output.table(
            ["DAY", "PERSON", "REQUESTS", "PROMPT TOKENS", "GENERATED", "SECONDS"],
            [
                [
                    r.day,
                    r.person,
                    f"{r.requests:,}",
                    f"{r.prompt_tokens:,}",
                    f"{r.generated_tokens:,}",
                    f"{r.seconds:,.0f}",
                ]
                for r in rows
            ],
        )
    else:
        output.progress("No request has passed the proxy in that time.")
