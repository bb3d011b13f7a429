"""Starts, measures and checks tune's candidates on Docker."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from qwenstack.engines.devices import visible_gpus
from qwenstack.engines.hazards import new_hazards
from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.facts.knobs import Point
from qwenstack.facts.results import CheckResult, Spread, Tuning
from qwenstack.host.probe import probe_host
from qwenstack.hub.lookup import Models
from qwenstack.measure.checks.suite import CheckOptions, recall_tokens, run_checks
from qwenstack.measure.client import Client
from qwenstack.measure.server import identify
from qwenstack.measure.sessions.soak import prepare_soak, run_soak
from qwenstack.measure.sessions.verdicts import verdicts
from qwenstack.measure.speed.measure import measure
from qwenstack.measure.target import ServerHost, with_client
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.knobs import is_as_exact, recipe_at
from qwenstack.measure.tuning.pruning import memory_objection, new_risk
from qwenstack.measure.tuning.session import Crash
from qwenstack.measure.tuning.trial_stack import trial_stack
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Report, silent
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.stack.pausing import trial_stack_name
from qwenstack.state.runs import Subject

# What a log can show that would fail every candidate alike. Like a HostError, it ends the search.
_NOT_THE_CANDIDATE = {"disk-full", "port-in-use"}
_SOAK_SECONDS = 600


@contextmanager
def _as_crash() -> Iterator[None]:
    try:
        yield
    except QwenstackError as error:
        if isinstance(error, HostError) or any(finding.code in _NOT_THE_CANDIDATE for finding in error.findings):
            raise
        raise Crash.from_findings(error.findings) from None


@dataclass(frozen=True)
class DockerLab:
    daemon: Daemon
    recipe: Recipe
    models: Models
    goal: Goal
    checks: CheckOptions
    timeout: float
    tuning: Tuning
    subject: Subject
    """The first start fills in its image, and the context of `tuning`."""
    report: Report

    def objection(self, point: Point) -> str:
        try:
            candidate = recipe_at(self.recipe, point)
        except InputError as error:
            return error.cause
        return new_risk(self.recipe, candidate) or memory_objection(candidate, host_for(None, self.daemon), self.models)

    @contextmanager
    def serve(self, point: Point) -> Iterator["_Served"]:
        name, is_first = trial_stack_name(self.recipe.name), len(self.tuning.trials) == 1
        with ExitStack() as trial:
            with _as_crash():
                candidate, report = recipe_at(self.recipe, point), self.report if is_first else silent
                stack, endpoint = trial.enter_context(trial_stack(self.daemon, candidate, name, report))
            if is_first:
                self.subject.image_id = stack.image_id
                self.tuning.context, _ = with_client(endpoint, self.timeout, identify)
            yield _Served(self, endpoint, point)


@dataclass(frozen=True)
class _Served:
    lab: DockerLab
    endpoint: Endpoint
    point: Point

    def speed(self) -> Spread:
        goal = self.lab.goal
        case = goal.case(self.lab.tuning.context)
        with _as_crash():
            measured, _ = with_client(
                self.endpoint, self.lab.timeout, lambda client: measure(client, case, goal.repeats)
            )
            return goal.figure(measured)

    def check(self, names: Sequence[str] | None) -> list[CheckResult]:
        options = replace(self.lab.checks, recall=recall_tokens(self.lab.checks, self.lab.tuning.context))
        if names is None:
            return self._run(options)
        if self._is_unproven_at_length():
            names, options = [*names, "recall"], replace(options, recall="full")
        # Whether `drafts` applies depends on the candidate, so it always runs, and only its failure counts.
        wanted = [name for name in options.names if name in names or name == "drafts"]
        results = self._run(replace(options, names=wanted, stop_at_failure=True))
        results = [result for result in results if (result.name, result.status) != ("drafts", "skip")]
        is_winning = self.lab.tuning.trials[-1].repeat and all(result.status == "pass" for result in results)
        return results + self._soak_failures() if is_winning else results

    def _soak_failures(self) -> list[CheckResult]:
        """A mode with an open crash report wins only after a soak."""
        lab, candidate = self.lab, recipe_at(self.lab.recipe, self.point)
        gpus = visible_gpus(candidate, probe_host(lab.daemon, gpus=candidate.uses_gpu))
        if not (hazards := new_hazards(lab.recipe, candidate, gpus)):
            return []
        lab.report(f"{hazards[0].cause} So this candidate must survive a soak of {_SOAK_SECONDS // 60} minutes.")
        place = ServerHost(lab.subject, recipe=candidate)

        async def soak(client: Client) -> list[CheckResult]:
            seen = await prepare_soak(client, place)
            await run_soak(seen, client, place, _SOAK_SECONDS, lab.checks.seed, silent)
            return [result for result in verdicts(seen, client, candidate) if result.status == "fail"]

        with _as_crash():
            return with_client(self.endpoint, lab.timeout, soak)[0]

    def _run(self, options: CheckOptions) -> list[CheckResult]:
        with _as_crash():
            return with_client(self.endpoint, self.lab.timeout, lambda client: run_checks(client, options, silent))[0]

    def _is_unproven_at_length(self) -> bool:
        """Whether the candidate may lose what a short prompt does not show, and no trial like it has passed yet."""
        if self.lab.checks.recall is not None or "recall" not in self.lab.checks.names:
            return False
        passed = (trial.point for trial in self.lab.tuning.trials if trial.status == "passed")
        return not any(is_as_exact(self.point, point) for point in passed)
