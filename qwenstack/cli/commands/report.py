from pathlib import Path
from typing import Annotated

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson
from qwenstack.errors import InputError, QwenstackError


def command(
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Run ids, stack names or `last`; by default all.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one page with plots.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the stored runs of check, bench and tune, or compare those named."""
    from qwenstack.cli.run_outputs import RunList
    from qwenstack.measure.report import tables
    from qwenstack.measure.report.page import to_html
    from qwenstack.measure.report.spreadsheet import to_csv
    from qwenstack.state.output_file import OutputFile
    from qwenstack.state.runs import load_runs, run_files, select_runs

    if as_csv and as_json:
        raise InputError("--csv and --json both print to standard output.", "Choose one.")
    page = OutputFile(html, run_files()) if html else None
    if page and page.is_stdout and (as_csv or as_json):
        raise InputError("The page and the data would both go to standard output.", "Give --html a file.")
    runs = load_runs(output.progress)
    if selectors:
        runs = select_runs(runs, selectors)
    if page:
        if not runs:
            raise QwenstackError("There are no stored runs to show.", "Run `qwenstack bench` first.")
        page.write(to_html(runs), output.progress)
        if not page.is_stream:
            output.progress(f"wrote {page.path}")
    if as_json:
        output.json(RunList(runs=[run.to_json() for run in runs]))
    elif as_csv:
        output.data(to_csv(runs), end="")
    elif not runs:
        output.progress("There are no stored runs yet; check, bench and tune each store one.")
    elif not html:
        if selectors and (opening := tables.opening(runs)):
            output.data("\n".join([*opening, ""]))
        for number, table in enumerate(tables.comparison(runs) if selectors else [tables.index_table(runs)]):
            if number:
                output.data(f"\n{table.title}")
            measuring.print_table(table)
