"""Starts an engine from the cache alone, where its container cannot reach the Hub that it insists on asking."""

from qwenstack.errors import QwenstackError
from qwenstack.progress import Progress
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack
from qwenstack.stack.start import start
from qwenstack.state.stacks import LastGood

_OFFLINE = "HF_HUB_OFFLINE"
_HUB_IS_AWAY = {"tls-untrusted", "network-unreachable", "hub-limit"}


def offline_as_before(good: LastGood | None, recipe: Recipe) -> dict[str, str]:
    """Compose variables. Without them, a second `up` would replace a stack that already matches."""
    return {_OFFLINE: "1"} if good and good.recipe == recipe and _OFFLINE in good.variables else {}


def start_or_go_offline(
    recipe: Recipe, variables: dict[str, str], home: str, daemon: Daemon, progress: Progress
) -> tuple[Stack, dict[str, str]]:
    """Also returns the variables that it started with. Offline is not the first try: a recipe may fetch other files."""
    try:
        return start(recipe, variables, home, daemon, progress), variables
    except QwenstackError as failure:
        is_stored = daemon.is_local and not recipe.model_is_local  # `up` has downloaded it
        if not is_stored or _OFFLINE in variables or not _HUB_IS_AWAY & {found.code for found in failure.findings}:
            raise
    progress.say("The engine cannot reach the Hub, and the model is here already, so it starts again without asking.")
    variables = variables | {_OFFLINE: "1"}
    return start(recipe, variables, home, daemon, progress), variables
