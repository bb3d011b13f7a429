from typing import TYPE_CHECKING, Annotated, Any

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, StackArgument

if TYPE_CHECKING:
    from qwenstack.measure.report.tables import Table
    from qwenstack.state.runs import Run


def _numbers(about: str) -> Any:
    return typer.Option(metavar="N,N", help=about)


def command(
    stack: StackArgument = None,
    url: measuring.Url = None,
    model: measuring.ModelOption = None,
    prompt: Annotated[list[str] | None, _numbers("Prompt lengths; by default 512,2048,4096.")] = None,
    depth: Annotated[list[str] | None, _numbers("Context ahead of the prompt; by default 8k,32k. 0 is none.")] = None,
    concurrency: Annotated[list[str] | None, _numbers("Requests at once; by default 4,16. 1 is none.")] = None,
    generate: Annotated[str | None, typer.Option(metavar="N", help="Tokens to generate; by default 128.")] = None,
    repeats: Annotated[int | None, typer.Option(min=1, max=1000, help="Runs of each case; by default 3.")] = None,
    warm: Annotated[bool, typer.Option(help="Also measure a prompt that is already in the cache.")] = True,
    rewrite: Annotated[
        bool, typer.Option("--rewrite", help="Also measure an answer that copies its prompt, where n-gram drafts pay.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="A few short cases, twice each.")] = False,
    native: Annotated[
        bool, typer.Option("--native", help="Pause the stack and run the engine's own benchmark.")
    ] = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="Instead, replay an agent's session up to one --depth, and judge the cache.")
    ] = False,
    timeout: measuring.Timeout = 120,
    as_json: AsJson = False,
) -> None:
    """Measure prompt and generation speed, and latency."""
    from qwenstack.measure.report.tables import session_table, speed_table
    from qwenstack.measure.speed.bench import bench

    def table(run: "Run") -> "Table":
        return session_table(run) if agent else speed_table([run])

    with measuring.signals_interrupt(), measuring.shown_if_interrupted(table, as_json):
        run = bench(
            measuring.target(stack, url),
            model=model,
            prompt=prompt or None,
            depth=depth or None,
            concurrency=concurrency or None,
            generate=generate,
            repeats=repeats,
            warm=warm,
            rewrite=rewrite,
            quick=quick,
            native=native,
            agent=agent,
            timeout=timeout,
            report=output.progress,
        )
    measuring.finish(run, table(run), as_json)
