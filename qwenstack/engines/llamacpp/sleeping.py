"""llama-server's sleep: which builds can be watched without ending it, and how to see it."""

from collections.abc import Iterator

from qwenstack.engines.activity import Ask
from qwenstack.engines.llamacpp.settings import LlamaSettings
from qwenstack.engines.llamacpp.versions import build_number
from qwenstack.findings import Finding
from qwenstack.recipe.schema import Recipe

# The change came in August 2026. This is the first build number that is known to be later.
_FIRST_WITH_QUIET_METRICS = 11114


def sleep_findings(recipe: Recipe, settings: LlamaSettings) -> Iterator[Finding]:
    build = build_number(settings.version) or _FIRST_WITH_QUIET_METRICS
    if settings.sleeps and "monitoring" in recipe.addons and build < _FIRST_WITH_QUIET_METRICS:
        yield Finding(
            "error" if settings.version.certain else "warning",
            f"In llama.cpp b{build} a request for /metrics wakes the model, so with monitoring it would never sleep.",
            f"Use an image from b{_FIRST_WITH_QUIET_METRICS} on, or leave out monitoring or idle_unload.",
            code="metrics-wake",
        )


def is_asleep(ask: Ask) -> bool:
    """/props neither wakes the server nor restarts its timer."""
    return ask("/props").get("is_sleeping") is True
