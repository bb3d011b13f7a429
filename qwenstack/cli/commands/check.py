from typing import Annotated

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, StackArgument


def command(
    stack: StackArgument = None,
    url: measuring.Url = None,
    model: measuring.Model = None,
    only: measuring.Only = None,
    skip: measuring.Skip = None,
    recall: measuring.Recall = None,
    quick: Annotated[bool, typer.Option("--quick", help="One round of each check, and a recall of 2k.")] = False,
    seed: Annotated[int, typer.Option(help="Another seed asks other questions.")] = 0,
    timeout: measuring.Timeout = 120,
    as_json: AsJson = False,
) -> None:
    """Check that the model answers right: chat, tools, agents, extraction and long recall."""
    from qwenstack.measure.checks.check import check
    from qwenstack.measure.report.tables import check_table

    target, say = measuring.target(stack, url), output.progress
    run = check(
        target, model=model, only=only, skip=skip, recall=recall, quick=quick, seed=seed, timeout=timeout, report=say
    )
    measuring.finish(run, check_table([run]), as_json)
