"""A Grafana dashboard over each engine's own metrics."""

from typing import Any, NamedTuple

DATASOURCE = "prometheus"


class Panel(NamedTuple):
    title: str
    unit: str
    queries: dict[str, str]
    """Legend to PromQL."""


def _rate(counter: str) -> str:
    return f"sum(rate({counter}[1m]))"


def _ratio(part: str, whole: str) -> str:
    return f"{_rate(part)} / {_rate(whole)}"


def _percentiles(histogram: str) -> dict[str, str]:
    buckets = f"sum by (le) (rate({histogram}_bucket[5m]))"
    return {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 95)}


PANELS = {
    "vllm": [
        Panel("Generated tokens a second", "short", {"all requests": _rate("vllm:generation_tokens_total")}),
        Panel("Prompt tokens a second", "short", {"all requests": _rate("vllm:prompt_tokens_total")}),
        Panel("Time to first token", "s", _percentiles("vllm:time_to_first_token_seconds")),
        Panel("Time between tokens", "s", _percentiles("vllm:inter_token_latency_seconds")),
        Panel(
            "Requests",
            "short",
            {
                "running": "sum(vllm:num_requests_running)",
                "waiting": "sum(vllm:num_requests_waiting)",
                "preempted a second": _rate("vllm:num_preemptions_total"),
            },
        ),
        Panel("KV cache in use", "percentunit", {"in use": "max(vllm:kv_cache_usage_perc)"}),
        Panel(
            "Prefix cache hits",
            "percentunit",
            {"hits": _ratio("vllm:prefix_cache_hits_total", "vllm:prefix_cache_queries_total")},
        ),
        Panel(
            "Drafted tokens accepted",
            "percentunit",
            {
                "accepted": _ratio(
                    "vllm:spec_decode_num_accepted_tokens_total", "vllm:spec_decode_num_draft_tokens_total"
                )
            },
        ),
    ],
    "llamacpp": [
        Panel(
            "Generated tokens a second",
            "short",
            {
                "all requests": _rate("llamacpp:tokens_predicted_total"),
                "while generating": _ratio(
                    "llamacpp:tokens_predicted_total", "llamacpp:tokens_predicted_seconds_total"
                ),
            },
        ),
        Panel(
            "Prompt tokens a second",
            "short",
            {
                "all requests": _rate("llamacpp:prompt_tokens_total"),
                "while reading": _ratio("llamacpp:prompt_tokens_total", "llamacpp:prompt_seconds_total"),
            },
        ),
        Panel(
            "Requests", "short", {"running": "llamacpp:requests_processing", "waiting": "llamacpp:requests_deferred"}
        ),
        Panel("Longest context so far", "short", {"tokens": "llamacpp:n_tokens_max"}),
    ],
}

_COLUMNS, _WIDTH, _HEIGHT = 2, 12, 8


def dashboard(engine: str, title: str) -> dict[str, Any]:
    return {
        "uid": "qwenstack",
        "title": title,
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "panels": [_panel(index, panel) for index, panel in enumerate(PANELS[engine])],
    }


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
