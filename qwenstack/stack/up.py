"""`up`: from a recipe to a stack that has answered, or back to the last one that did."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from qwenstack.agents.review import template_findings
from qwenstack.compose.exposure import exposure
from qwenstack.engines import checked
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.host.flavour import adapted
from qwenstack.hub.local import resolve_local
from qwenstack.hub.pull import prepare_model
from qwenstack.preparing.preflight import preflight
from qwenstack.progress import Progress, Report, silent
from qwenstack.recipe.members import of_each
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.compose import require_compose
from qwenstack.runtime.containers import refuse_strangers, stop_stack, unpause_stack
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.machine import host_home
from qwenstack.runtime.stacks import Stack
from qwenstack.stack import placement
from qwenstack.stack.changes import Plan, differences, plan_for
from qwenstack.stack.environment import carried_over, environment
from qwenstack.stack.guest import guest_named, refuse_changes, start_in_place
from qwenstack.stack.keys import exported, keep_key, with_key
from qwenstack.stack.leftovers import remove_leftovers
from qwenstack.stack.model_limit import with_limit
from qwenstack.stack.offline import offline_as_before, start_or_go_offline
from qwenstack.stack.overrides import check_outside
from qwenstack.stack.replacing import replacing, stacks_to_replace
from qwenstack.stack.rollback import roll_back
from qwenstack.stack.start import explained, fetch_images
from qwenstack.state.locks import exclusive
from qwenstack.state.stacks import LastGood, save_last_good, stack_lock_key

# Nothing was replaced, or nothing could be brought back.
_NO_ROLLBACK = {"cannot-write", "docker-unreachable", "replaced", "bad-override"}


class StartFailed(QwenstackError):
    """Compose ran, so whatever had this stack's name before is no longer running."""


def up(
    recipe: Recipe,
    *,
    force: bool = False,
    rollback: bool = True,
    report: Report = silent,
    daemon: Daemon | None = None,
    api_key: str | None = None,
    settings: Sequence[str] = (),
    replace: Sequence[str] = (),
) -> Stack:
    """Start the recipe's stack and return once the model has answered. A stack that already matches is left running.

    `force` goes on although the host seems unable to run it. `rollback` brings the last good recipe back when this
    one fails to start; the failure is raised either way. `api_key` wins over the exported key and the stack's own.
    `settings` are the `key=value` changes that the recipe already holds; a later `up` that drops one says so.
    `replace` names other stacks, which are stopped to make room, and brought back if this one fails.
    """
    progress = Progress(report)
    recipe = _checked(recipe)
    daemon = daemon or connect()
    require_compose()
    with exclusive(stack_lock_key(daemon.key, recipe.name), f"the stack {recipe.name}"), explained():
        leaving = stacks_to_replace(daemon, recipe.name, replace)
        remove_leftovers(daemon, recipe.name, report)
        if guest := _unchanged_guest(recipe, daemon, api_key):
            with replacing(daemon, recipe.name, leaving, report):
                return start_in_place(guest, daemon, progress, recipe.health.start_period)
        home = host_home(daemon)
        plan = _plan(recipe, daemon, home, force, report, settings, leaving, api_key)
        if plan.changes or plan.action == "resume":
            report("\n".join(plan.lines()))
        recipe = plan.recipe
        fetch_images(recipe, daemon, progress)
        variables = placement.cache_variables(recipe, daemon, home)
        variables |= prepare_model(recipe, daemon, progress.within("download"))
        variables |= offline_as_before(plan.good, recipe)
        _warn_of_template(plan, daemon, report)
        carried = carried_over(daemon, plan.before, recipe)
        unpause_stack(daemon, recipe.name)
        if plan.replaced:
            stop_stack(daemon, recipe.name)  # Docker mounts the path anew at every start
        # Its last good recipe is only known to fit beside the replaced stacks if it ran beside them.
        has_room = not leaving or (plan.before and plan.before.is_running)
        with replacing(daemon, recipe.name, leaving, report):
            try:
                with environment(carried), exported(plan.key):
                    stack, variables = start_or_go_offline(
                        with_key(recipe, plan.key), variables, home, daemon, progress
                    )
            except QwenstackError as failure:
                if rollback and has_room and plan.good and failure.findings[0].code not in _NO_ROLLBACK:
                    with environment(carried):
                        roll_back(failure, recipe, plan.good, plan.held, daemon, progress)
                raise StartFailed.from_findings(failure.findings) from None
        keep_key(daemon, recipe.name, plan.key)
        good = LastGood(
            recipe, variables, stack.image_id, bool(stack.api_key), stack.container_id, plan.set_fields, plan.stamps
        )
        save_last_good(daemon.key, good)
    progress.enter("ready")
    return stack


def dry_run(
    recipe: Recipe,
    daemon: Daemon,
    *,
    force: bool = False,
    report: Report = silent,
    settings: Sequence[str] = (),
    replace: Sequence[str] = (),
) -> Plan:
    """All of `up` that comes before its first change."""
    with explained():
        leaving = stacks_to_replace(daemon, recipe.name, replace)
        if _unchanged_guest(recipe, daemon):
            return dataclasses.replace(
                plan_for(recipe, daemon, host_home(daemon)), changes=[], dropped=[], stops=leaving
            )
        plan = _plan(_checked(recipe), daemon, host_home(daemon), force, report, settings, leaving)
    _warn_of_template(plan, daemon, report)
    return plan


def _warn_of_template(plan: Plan, daemon: Daemon, report: Report) -> None:
    """After the download, which brings the template. A stack that stays as it is has been warned of already."""
    if plan.action != "keep":
        for warning in of_each(plan.recipe, partial(template_findings, files_are_here=daemon.is_local)):
            report(str(warning))


def _unchanged_guest(recipe: Recipe, daemon: Daemon, api_key: str | None = None) -> Stack | None:
    if guest := guest_named(daemon, recipe.name):
        refuse_changes(resolve_local(recipe) if daemon.is_local else recipe, guest, daemon, api_key)
    return guest


def _checked(recipe: Recipe) -> Recipe:
    """The warnings come later, since some depend on what the host allows."""
    checked(recipe := placement.with_environment(recipe))
    return recipe


def _plan(
    recipe: Recipe,
    daemon: Daemon,
    home: str,
    force: bool,
    report: Report,
    settings: Sequence[str],
    leaving: Sequence[str],
    api_key: str | None = None,
) -> Plan:
    recipe = adapted(recipe, daemon, report)
    recipe = with_limit(resolve_local(recipe) if daemon.is_local else recipe, daemon, report, leaving)
    plan = dataclasses.replace(plan_for(recipe, daemon, home, settings, api_key), stops=leaving)
    for warning in [*checked(recipe), *exposure(with_key(plan.recipe, plan.key))]:
        report(str(warning))
    _check(plan, home, daemon, force, report)
    return plan


def _check(plan: Plan, home: str, daemon: Daemon, force: bool, report: Report) -> None:
    recipe = plan.recipe
    placement.check_files(recipe, daemon, home)
    check_outside(recipe, daemon)
    refuse_strangers(daemon, recipe.name)
    if taken := placement.port_problems(recipe, daemon, plan.stops):
        raise QwenstackError.from_findings(taken)
    is_loaded = plan.before and plan.before.state in {"running", "paused"} and not plan.replaced
    if is_loaded and plan.good and not differences(plan.good.recipe, recipe):
        return  # it runs, so it fits
    findings = preflight(recipe, daemon, plan.stops)
    if (errors := errors_in(findings)) and not force:
        raise QwenstackError.from_findings([*errors, Finding("info", "Nothing was started. --force tries anyway.")])
    for finding in findings:
        if finding.severity != "info":
            report(str(finding))
