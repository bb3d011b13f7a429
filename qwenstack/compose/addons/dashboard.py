"""A Grafana dashboard over each engine's own metrics."""

import json
from typing import Any

from qwenstack.engines import engine_named
from qwenstack.engines.metrics import Panel

DATASOURCE = "prometheus"


_USAGE = {
    "requests": "requests",
    "prompt tokens": "prompt_tokens",
    "generated": "generated_tokens",
    "seconds": "seconds",
}
_LINE = 140
_COLUMNS, _WIDTH, _HEIGHT = 2, 12, 8


def dashboard(engine: str, title: str, *, with_usage: bool) -> str:
    """Its JSON text."""
    panels = [_panel(index, panel) for index, panel in enumerate(engine_named(engine).vitals.panels)]
    data = {
        "uid": "qwenstack",
        "title": title,
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "panels": [*panels, _usage_table(len(panels))] if with_usage else panels,
    }
    lines = [""]
    for token in json.JSONEncoder().iterencode(data):
        if len(lines[-1] + token) > _LINE:
            lines.append("")
        lines[-1] += token
    return "".join(f"{line.strip()}\n" for line in lines)


def _usage_table(index: int) -> dict[str, Any]:
    """The rows that `qwenstack usage` prints."""
    queries = {title: f"sum by (day, person) (qwenstack_usage_{measure})" for title, measure in _USAGE.items()}
    table = _panel(index, Panel("Usage by person and day", "short", queries))
    for target in table["targets"]:
        target |= {"format": "table", "instant": True}
    titles = {f"Value #{target['refId']}": target["legendFormat"] for target in table["targets"]}
    tidy = {"id": "organize", "options": {"excludeByName": {"Time": True}, "renameByName": titles}}
    return table | {"type": "table", "transformations": [{"id": "merge", "options": {}}, tidy]}


def _panel(index: int, panel: Panel) -> dict[str, Any]:
    row, column = divmod(index, _COLUMNS)
    return {
        "id": index + 1,
        "type": "timeseries",
        "title": panel.title,
        "datasource": {"type": "prometheus", "uid": DATASOURCE},
        "gridPos": {"x": column * _WIDTH, "y": row * _HEIGHT, "w": _WIDTH, "h": _HEIGHT},
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
        "targets": [
            {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend}
            for number, (legend, query) in enumerate(panel.queries.items())
        ],
    }
