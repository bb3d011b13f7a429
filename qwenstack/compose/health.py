"""The engine's health check, which also ends an engine that hangs. Docker restarts none for being unhealthy."""

from pathlib import Path
from typing import Any

from qwenstack.compose.document import Noted, literal
from qwenstack.compose.firewall import store_port
from qwenstack.engines import engine_for
from qwenstack.engines.hangs import PROBE_SECONDS, SCRIPT_FOLDER, HangProbe
from qwenstack.engines.values import Launch
from qwenstack.recipe.nodes import is_worker
from qwenstack.recipe.schema import Recipe

WATCH_SCRIPT = f"{SCRIPT_FOLDER}/watch.sh"
FOLLOW_SCRIPT = f"{SCRIPT_FOLDER}/follow.sh"


def hang_probe(recipe: Recipe, launch: Launch) -> HangProbe | None:
    """The engine's own probe, or else its health command within a time limit. None if nothing is watched."""
    if not (launch.health and recipe.health.hang_after):
        return None
    plain = HangProbe(["timeout", str(PROBE_SECONDS - 2), *launch.health])
    return engine_for(recipe).hang_probe(recipe, launch) or plain


def watched_probe(recipe: Recipe, launch: Launch) -> HangProbe | None:
    """The probe under Compose, where an engine that is ended stays down without a restart policy."""
    return hang_probe(recipe, launch) if recipe.container.restart != "no" else None


def health_files(recipe: Recipe, launch: Launch) -> dict[str, str]:
    if _follows_node_0(recipe):
        return {FOLLOW_SCRIPT: Path(__file__).with_name("follow.sh").read_text("utf-8")}
    probe = watched_probe(recipe, launch)
    return {WATCH_SCRIPT: Path(__file__).with_name("watch.sh").read_text("utf-8"), **probe.files} if probe else {}


def _follows_node_0(recipe: Recipe) -> bool:
    return is_worker(recipe) and bool(recipe.health.hang_after) and recipe.container.restart != "no"


def healthcheck(recipe: Recipe, launch: Launch) -> Any:
    if _follows_node_0(recipe):
        follow = ["CMD", "sh", FOLLOW_SCRIPT, literal(store_port(recipe))]
        check = {"test": follow, "interval": f"{recipe.health.interval}s"}
        return Noted(check, "A worker serves no HTTP. This has it start again whenever node 0 does.")
    if not launch.health:
        return Noted({"disable": True}, "A worker serves no HTTP.")
    health = recipe.health
    test, timeout, retries = launch.health, health.timeout, health.retries
    if probe := watched_probe(recipe, launch):
        test, timeout = ["sh", WATCH_SCRIPT, str(health.hang_after), *probe.command], max(timeout, PROBE_SECONDS)
        # A hang must show as unhealthy well before it is ended. The start keeps the time of the other retries.
        retries = min(retries, max(1, health.hang_after // (4 * (health.interval + timeout))))
    start_period = health.start_period + (health.retries - retries) * health.interval
    return {
        "test": ["CMD", *map(literal, test)],
        "interval": f"{health.interval}s",
        "timeout": f"{timeout}s",
        "retries": retries,
        "start_period": Noted(f"{start_period}s", "The first start downloads and loads the model."),
    }
