"""A Grafana dashboard over each engine's own metrics."""

import json
from typing import Any

from qwenstack.engines import engine_named
from qwenstack.engines.metrics import Panel

DATASOURCE = "prometheus"


_LINE = 140
_COLUMNS, _WIDTH, _HEIGHT = 2, 12, 8


def dashboard(engine: str, title: str) -> str:
    """Its JSON text."""
    data = {
        "uid": "qwenstack",
        "title": title,
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "panels": [_panel(index, panel) for index, panel in enumerate(engine_named(engine).vitals.panels)],
    }
    lines = [""]
    for token in json.JSONEncoder().iterencode(data):
        if len(lines[-1] + token) > _LINE:
            lines.append("")
        lines[-1] += token
    return "".join(f"{line.strip()}\n" for line in lines)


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
