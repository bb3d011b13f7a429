"""One HTML page with no script and nothing to fetch."""

from pathlib import Path

import jinja2

from qwenstack.measure.report.plots import plots
from qwenstack.measure.report.tables import comparison, opening, setup_table
from qwenstack.state.runs import Run


def to_html(runs: list[Run]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tables = comparison(runs)
    above = 2 if setup_table(runs).rows else 1
    return environment.get_template("page.html").render(
        opening=opening(runs), first=tables[:above], tables=tables[above:], plots=plots(runs)
    )
