"""`tune`: search a recipe's settings on this host, and leave everything as it was found."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from qwenstack.engines import checked, engine_for
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.host import Host
from qwenstack.facts.knobs import Knob
from qwenstack.facts.results import Tuning
from qwenstack.hub.lookup import Models, models_for
from qwenstack.measure.checks.suite import CheckOptions
from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.target import host_record
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.guess import best_guess
from qwenstack.measure.tuning.knobs import recipe_at, validate_knobs, value_in
from qwenstack.measure.tuning.pruning import memory_objection
from qwenstack.measure.tuning.session import TuningSession
from qwenstack.measure.tuning.space import search_space
from qwenstack.measure.tuning.trial_stack import trial_name_taken
from qwenstack.measure.tuning.trials import DockerLab
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Report, silent
from qwenstack.recipe.members import refuse_several
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.state.runs import Run, Subject, load_runs, save_run


@dataclass(frozen=True)
class Search:
    goal: Goal = field(default_factory=Goal)
    budget: float = 1800
    """Seconds, counted across interruptions."""
    most_trials: int | None = None
    knobs: Sequence[Knob] = ()
    checks: CheckOptions = field(default_factory=CheckOptions)
    timeout: float = DEFAULT_TIMEOUT
    resume: bool = True


def tune(
    recipe: Recipe, search: Search, *, on_winner: Callable[[Recipe], None] | None = None, report: Report = silent
) -> Run:
    """The stored run. `on_winner` is called before the search counts as ended, so no kill can lose its result."""
    if recipe.cluster:
        raise InputError("tune starts its candidates on one machine.", "Tune a recipe without `cluster`.")
    fix = "Tune each as a recipe of its own, and copy what wins; --set more_models=null leaves the first."
    refuse_several(recipe, "tune searches the settings of one.", fix)
    checked(recipe)
    _ = engine_for(recipe).tuning  # an engine without it is refused before its stack is paused
    validate_knobs(recipe, search.knobs)
    daemon = connect()
    with trial_name_taken(daemon, recipe.name, report):
        host = host_for(None, daemon)
        models = models_for(host)
        if host.shares_ram and (objection := memory_objection(recipe, host, models)):
            fix = "Stop other stacks, or start from a smaller recipe: see `qwenstack fit`."
            raise QwenstackError(f"{recipe.name} is not safe to tune here. {objection}", fix, code="near-limit")
        run, tuning = _resumed_or_new(recipe, search, daemon, host, models, report)
        lab = DockerLab(daemon, recipe, models, search.goal, search.checks, search.timeout, tuning, run.subject, report)
        start = {knob.name: value_in(recipe, knob.name) for knob in tuning.space}
        TuningSession(tuning, start, lab, lambda: save_run(run), report).run(search.budget, search.most_trials)
        if tuning.winner and on_winner:
            on_winner(recipe_at(recipe, tuning.winner))
        save_run(run)
    return run


def _resumed_or_new(
    recipe: Recipe, search: Search, daemon: Daemon, host: Host, models: Models, report: Report
) -> tuple[Run, Tuning]:
    identity = (daemon.key, recipe.to_data(), search.goal, list(search.knobs), search.checks)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    earlier = [(run, run.tuning) for run in load_runs(report) if run.tuning and run.tuning.key == key]
    if search.resume and earlier and not earlier[-1][1].verdict:
        run, tuning = earlier[-1]
        report(f"resuming run {run.id} after {sum(trial.status != 'running' for trial in tuning.trials)} trials")
        return run, tuning
    tuning = Tuning(key=key, goal=search.goal.name, space=search_space(recipe, search.goal, search.knobs, host, models))
    for knob in tuning.space:
        report(f"searching {knob.name}: {', '.join(knob.values)}")
    if search.goal.name == "decode":
        tuning.guess = best_guess(recipe, tuning.space, host, models)
    subject = Subject(name=recipe.name, model=recipe.served_name, recipe=recipe.to_data(), host=host_record(host))
    return Run(kind="tune", subject=subject, tuning=tuning), tuning
