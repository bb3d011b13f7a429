import csv
import io
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qwenstack.measure.report.page import to_html
from qwenstack.measure.report.plots import plots, ticks
from qwenstack.measure.report.spreadsheet import to_csv
from qwenstack.measure.report.tables import comparison
from tests.measure.report.samples import sample_runs
from tests.rig.need import program

MARKUP = "\"'></title></svg></td><script>document.title='ran'</script><img src=x onerror=alert(1)>&amp;{{ 7*7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def test_markup_stays_text_and_the_page_fetches_nothing():
    page, plain = Page(to_html(sample_runs(MARKUP))), Page(to_html(sample_runs("plain")))
    assert (page.tags, page.attributes) == (plain.tags, plain.attributes)
    assert MARKUP in page.texts
    assert page.tags.count("svg") == 4
    assert not {"script", "link"} & set(page.tags) and not {"src", "href"} & page.attributes


@pytest.mark.optin
def test_a_real_browser_builds_the_same_page(tmp_path):
    file = tmp_path / "report.html"
    file.write_text(to_html(sample_runs(MARKUP)), encoding="utf-8")
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    browser = [program("chromium"), "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", *quiet]
    page = Page(
        subprocess.run([*browser, "--dump-dom", file.as_uri()], capture_output=True, text=True, check=True).stdout
    )
    assert MARKUP in page.texts and "ran" not in page.texts
    assert (page.tags.count("svg"), {"script", "img"} & set(page.tags)) == (4, set())


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", ' =HYPERLINK("a","b")'])
def test_csv_keeps_a_formula_as_text(text):
    rows = list(csv.DictReader(io.StringIO(to_csv(sample_runs(text)), newline="")))
    assert {row["model"] for row in rows} == {f"'{text}"}
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())


def test_the_terminal_compares_and_gets_no_control_codes():
    tables = {table.title: table for table in comparison(sample_runs("a\x1b[2Jb"))}
    assert tables["Settings that differ"].rows[-1] == ["threads", "1", "2", "2", "1"]
    assert [row[3] for row in tables["Speed"].rows[:2]] == ["50.0", "75.0 (+50%)"]
    assert "\\x1b" not in repr(tables)


def test_plots_hold_the_runs_figures():
    generation, _, load, history = plots(sample_runs("a"))
    assert [(dot.x, dot.y) for dot in generation.series[0].dots] == [(512, 50), (8704, 50 - 8.192)]
    assert [(dot.x, dot.y) for dot in load.series[1].dots] == [(1, 75), (2, 150)]
    assert [(dot.x, dot.y) for dot in history.series[0].dots] == [(1, 10), (4, 20)]  # the wrong 30 never leads


@given(st.floats(0, 1e9))
def test_an_axis_always_covers_its_data(highest):
    axis = ticks(highest)
    assert axis[0] == 0 and axis[-1] >= highest and 2 <= len(axis) <= 8
