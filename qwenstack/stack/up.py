"""`up`: from a recipe to a stack that has answered, or back to the last one that did."""

from qwenstack.compose.exposure import exposure
from qwenstack.engines import checked
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.hub.local import resolve_local
from qwenstack.hub.pull import prepare_model
from qwenstack.loading import with_changes
from qwenstack.progress import Progress, Report, silent
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.compose import require_compose
from qwenstack.runtime.containers import refuse_strangers
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.images import image_id
from qwenstack.runtime.machine import host_home
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.stack import placement
from qwenstack.stack.preflight import preflight
from qwenstack.stack.start import explained, fetch_images, start
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import LastGood, load_last_good, save_last_good, stack_lock_key

# Nothing was replaced, or nothing could be brought back.
_NO_ROLLBACK = {"cannot-write", "docker-unreachable", "replaced"}


class StartFailed(QwenstackError):
    """Compose ran, so whatever had this stack's name before is no longer running."""


def up(
    recipe: Recipe, *, force: bool = False, rollback: bool = True, report: Report = silent, daemon: Daemon | None = None
) -> Stack:
    """Start the recipe's stack and return once the model has answered. A stack that already matches is left running.

    `force` goes on although the host seems unable to run it. `rollback` brings the last good recipe back when this
    one fails to start; the failure is raised either way.
    """
    progress = Progress(report)
    recipe = placement.with_environment(recipe)
    for warning in [*checked(recipe), *exposure(recipe)]:
        report(str(warning))
    daemon = daemon or connect()
    require_compose()
    with exclusive(stack_lock_key(daemon.key, recipe.name), f"the stack {recipe.name}"), explained():
        recipe = resolve_local(recipe) if daemon.is_local else recipe
        good = load_last_good(daemon.key, recipe.name)
        home = host_home(daemon)
        _check(recipe, good, home, daemon, force, report)
        fetch_images(recipe, daemon, progress)
        variables = placement.cache_variables(recipe, daemon, home)
        variables |= prepare_model(recipe, daemon, progress.within("download"))
        try:
            stack = start(recipe, variables, home, daemon, progress)
        except QwenstackError as failure:
            if rollback and good and failure.findings[0].code not in _NO_ROLLBACK:
                failure.findings += roll_back(good, recipe, daemon, progress)
            raise StartFailed.from_findings(failure.findings) from None
        save_last_good(daemon.key, LastGood(recipe, variables, stack.image_id, had_key=bool(stack.api_key)))
    progress.enter("ready")
    return stack


def _check(recipe: Recipe, good: LastGood | None, home: str, daemon: Daemon, force: bool, report: Report) -> None:
    running = get_stack(daemon, recipe.name)
    placement.check_api_key(recipe, had_key=bool(running.api_key if running else good and good.had_key))
    placement.check_files(recipe, daemon, home)
    refuse_strangers(daemon, recipe.name)
    if taken := placement.port_problems(recipe, daemon):
        raise QwenstackError.from_findings(taken)
    if running and running.is_running and good and good.recipe == recipe:
        return  # it runs, so it fits
    findings = preflight(recipe, daemon)
    if (errors := errors_in(findings)) and not force:
        raise QwenstackError.from_findings([*errors, Finding("info", "Nothing was started. --force tries anyway.")])
    for finding in findings:
        if finding.severity != "info":
            report(str(finding))


def roll_back(good: LastGood, failed: Recipe, daemon: Daemon, progress: Progress) -> list[Finding]:
    """Bring the last good recipe back, on the very image that it ran on. Returns what to tell the user."""
    recipe = good.recipe
    try:
        if image_id(daemon, recipe.image) != good.image_id and image_id(daemon, good.image_id):
            recipe = with_changes(recipe, {"image": good.image_id})
        elif recipe == failed:
            return []
        placement.check_api_key(recipe, had_key=good.had_key)
        progress.enter("rolling back", "to the last recipe that answered")
        stack = start(recipe, good.variables, host_home(daemon), daemon, progress)
    except QwenstackError as error:
        cause = "The last good recipe could not be brought back."
        return [Finding("warning", cause, "Run `qwenstack doctor`.", error.findings[0].cause, "rollback-failed")]
    return [Finding("info", f"Rolled back: the last good recipe is running again at {stack.url}.", code="rolled-back")]
