"""`upgrade STACK`: moves a stack to a newer engine and commit, and moves it back if it does worse there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import BaseModel

from qwenstack.errors import QwenstackError
from qwenstack.facts.results import Spread
from qwenstack.findings import Finding
from qwenstack.hub.commits import as_before, hub_models
from qwenstack.loading import load_recipe, with_changes
from qwenstack.measure.checks.check import check
from qwenstack.measure.speed.bench import bench
from qwenstack.measure.tuning.verdict import gain_and_noise
from qwenstack.preparing.newer import at_newest_commits, better_model, newer_image
from qwenstack.preparing.preflight import host_for
from qwenstack.preparing.remembered import last_good_of
from qwenstack.recipe.differences import differences
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.apply import WayBack
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.guest import not_ours_to_change
from qwenstack.stack.resolve import UpRequest, resolve
from qwenstack.stack.up import bring_up, dry_run
from qwenstack.state.runs import Run

# Two starts of one engine can differ by a few percent, and a newer one is worth that much.
_TOLERATED_LOSS = 0.10
_PROMPT_TOKENS = 512


class StackMove(BaseModel):
    what: str
    """A recipe's field, or a model whose commit moves."""
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.what}: {self.before or 'unset'} -> {self.after or 'unset'}"


class StackUpgrade(BaseModel):
    ok: bool = True
    name: str
    moves: list[StackMove]
    better_model: str | None
    """Only ever suggested."""
    applied: bool = False
    figures: list[str] = []
    """The old and the new, side by side."""


def upgrade_stack(
    name: str | None,
    host: DockerHost,
    *,
    only: str | None = None,
    settings: Sequence[str] = (),
    dry: bool = False,
    force: bool = False,
) -> StackUpgrade:
    """Move the stack and compare it with what it was. If it does worse, roll back and raise.

    `only` is `image` or `model`, `settings` are further changes, and `force` accepts a stack that is slower.
    """
    name = find_stack(host.daemon, name).name
    with host.holding(name):
        stack = find_stack(host.daemon, name)
        if stack.is_guest:
            raise not_ours_to_change(stack, "engine and model")
        request, result = _what_is_newer(stack, host, only, settings)
        if result.moves:
            dry_run(request, host)  # what cannot start is refused before anything is measured
        if dry or not result.moves:
            return result
        figures = _move_and_compare(stack, request, host, force)
    return result.model_copy(update={"applied": True, "figures": figures})


def _what_is_newer(
    stack: Stack, host: DockerHost, only: str | None, settings: Sequence[str]
) -> tuple[UpRequest, StackUpgrade]:
    good = last_good_of(host.daemon.key, stack.name)
    recipe, probed = load_recipe(good.recipe.to_data(), settings), host_for(stack.name, host.daemon)
    if only != "model" and recipe.image == good.recipe.image and (image := newer_image(recipe, probed, host.daemon)):
        recipe, settings = with_changes(recipe, {"image": image}), [*settings, f"image={image}"]
    moves = [
        StackMove(what=field, before=None if old is None else str(old), after=None if new is None else str(new))
        for field, (old, new) in differences(good.recipe, recipe).items()
    ]
    as_it_ran = as_before(recipe, good.recipe, good.running)
    commits = as_it_ran if only == "image" else at_newest_commits(recipe, as_it_ran, host.report)
    for old, new in zip(hub_models(as_it_ran), hub_models(commits), strict=True):
        if old.revision != new.revision:
            moves.append(StackMove(what=new.model, before=old.revision, after=new.revision))
    request = UpRequest(recipe, settings=settings, api_key=stack.api_key, keep_address=True, commits=commits)
    return request, StackUpgrade(name=stack.name, moves=moves, better_model=better_model(recipe, probed))


def _move_and_compare(stack: Stack, request: UpRequest, host: DockerHost, force: bool) -> list[str]:
    host.progress.enter("measuring", "the stack as it is")
    old_checks, old_speed = _measured(stack)
    way_back = WayBack.of(stack.name, host, replaces_others=False)
    upgraded = bring_up(request, host)  # which rolls back by itself if the start fails
    try:
        host.progress.enter("measuring", "the upgraded stack")
        new_checks, new_speed = _measured(upgraded)
        if worse := [*wrong_answers(old_checks, new_checks), *([] if force else slowdowns(old_speed, new_speed))]:
            raise QwenstackError.from_findings(worse)
    except (QwenstackError, KeyboardInterrupt) as error:
        failure = error if isinstance(error, QwenstackError) else QwenstackError("The upgrade was interrupted.")
        if way_back:
            way_back.take(failure, resolve(request, host), host)
        raise failure from None
    passed = [sum(result.status == "pass" for result in run.checks) for run in (old_checks, new_checks)]
    speeds = [f"{what}: {old.mean:.1f} -> {new.mean:.1f} tokens/s" for what, old, new in _speeds(old_speed, new_speed)]
    return [f"checks passed: {passed[0]} -> {passed[1]}", *speeds]


def _measured(stack: Stack) -> tuple[Run, Run]:
    prompt = min(_PROMPT_TOKENS, (stack.context or 2 * _PROMPT_TOKENS) // 2)
    checks = check(stack, quick=True)
    return checks, bench(stack, prompt=prompt, depth=0, concurrency=1, generate=32, repeats=3, warm=False)


def wrong_answers(old: Run, new: Run) -> Iterator[Finding]:
    """One for each check that passed before and fails now."""
    passed = {result.name for result in old.checks if result.status == "pass"}
    for result in new.checks:
        if result.name in passed and result.finding:
            cause = f"After the upgrade, the check `{result.name}` fails. {result.finding.cause}"
            fix = "Move one thing at a time with --only, or try another image with --set image=IMAGE."
            yield replace(result.finding, cause=cause, fix=fix, code="upgrade-wrong")


def slowdowns(old: Run, new: Run) -> Iterator[Finding]:
    """One for each speed that fell by more than the tolerance and the noise, and for a benchmark that broke off."""
    if not old.failures:
        yield from new.failures
    for what, before, after in _speeds(old, new):
        gain, noise = gain_and_noise(after, before, before)
        if -gain > max(noise, _TOLERATED_LOSS):
            cause = (
                f"After the upgrade, {what} is {-gain:.0%} slower: {after.mean:.1f} tokens/s, not {before.mean:.1f}."
            )
            fix = "Try again while nothing else uses the machine, or accept it with --force."
            yield Finding("error", cause, fix, code="upgrade-slower")


def _speeds(old: Run, new: Run) -> Iterator[tuple[str, Spread, Spread]]:
    if not (old.speeds and new.speeds):
        return
    for before, after in zip(old.speeds.measurements, new.speeds.measurements, strict=False):
        if before.prompt_speed and after.prompt_speed:
            yield "reading a prompt", before.prompt_speed, after.prompt_speed
        if before.generation_speed and after.generation_speed:
            yield "generating", before.generation_speed, after.generation_speed
