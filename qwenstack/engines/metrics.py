"""Dashboard panels over an engine's Prometheus metrics."""

from typing import NamedTuple


class Panel(NamedTuple):
    title: str
    unit: str
    queries: dict[str, str]
    """Legend to PromQL."""


def rate(counter: str) -> str:
    return f"sum(rate({counter}[1m]))"


def ratio(part: str, whole: str) -> str:
    return f"{rate(part)} / {rate(whole)}"


def percentiles(histogram: str) -> dict[str, str]:
    buckets = f"sum by (le) (rate({histogram}_bucket[5m]))"
    return {f"p{percent}": f"histogram_quantile({percent / 100}, {buckets})" for percent in (50, 95)}
