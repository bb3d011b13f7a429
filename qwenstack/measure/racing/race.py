"""`tune --race`: starts each entry in turn, gives all the same checks and sessions, and puts back what was running."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from statistics import fmean

from qwenstack.engines import settings_for
from qwenstack.errors import HostError, InputError, QwenstackError
from qwenstack.facts.results import Speeds, Spread
from qwenstack.hub.lookup import models_for
from qwenstack.measure.checks.suite import CheckOptions, recall_tokens, run_checks
from qwenstack.measure.client import DEFAULT_TIMEOUT, Client
from qwenstack.measure.racing.entrants import Entrant, download_lines
from qwenstack.measure.racing.standings import RaceResult, Standing
from qwenstack.measure.sessions.agent_bench import judged
from qwenstack.measure.sessions.conversation import SHORTEST_SESSION, Conversation
from qwenstack.measure.speed.measure import measure
from qwenstack.measure.target import measure_into, place_of_stack
from qwenstack.measure.tuning.goals import Goal
from qwenstack.measure.tuning.trial_stack import set_apart, trial_name_taken, trial_stack
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Progress, silent
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import list_stacks
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.fetch import fetch
from qwenstack.stack.pausing import paused, trial_stack_name
from qwenstack.stack.plan import Plan
from qwenstack.stack.up import dry_run
from qwenstack.state.runs import Run, keep_run
from qwenstack.state.stacks import load_pause

_USUAL_DEPTH, _TURNS, _USUAL_ANSWER = 16384, 6, 128
# Enough to time generation. The sessions time the reading of prompts.
_SPEED_PROMPT = 256


@dataclass(frozen=True)
class Course:
    """What every entry is put through."""

    checks: CheckOptions = field(default_factory=CheckOptions)
    depth: int | None = None
    """The length that each session grows to. By default it is as much of 16k as every entry has."""
    answer: int | None = None
    sessions: int = 3
    timeout: float = DEFAULT_TIMEOUT


class Race:
    def __init__(self, entrants: Sequence[Entrant], course: Course, host: DockerHost) -> None:
        self._entrants, self._host, self._course = entrants, host, course
        contexts = {each.label: known for each in entrants if (known := settings_for(each.recipe).request_context)}
        self._depth = _session_depth(contexts, course)
        recall = recall_tokens(course.checks, min(contexts.values(), default=None))
        self._checks = replace(course.checks, recall=recall, stop_at_failure=True)
        self._standings = {
            each.label: Standing(entry=each.label, model=each.recipe.model, command=each.command) for each in entrants
        }
        self._pausing = _in_the_way(entrants, host.daemon)
        # The trial is named after a paused stack, whose next `up` then removes it if this process was killed.
        self._owner = (self._pausing or [entrants[0].recipe.name])[0]

    def announce(self) -> dict[str, Plan]:
        """Say what the race will download and pause, and drop what cannot start here. This changes nothing."""
        daemon, quiet, plans = self._host.daemon, DockerHost(self._host.daemon, Progress(silent)), {}
        for entrant in self._entrants:
            with self._dropping(entrant):
                request = set_apart(entrant.recipe, trial_stack_name(self._owner), daemon)
                plans[entrant.label] = dry_run(replace(request, replace=self._pausing), quiet)
        lines = download_lines([*plans.values()], daemon, models_for(host_for(None, daemon)))
        lines += [f"It pauses {name}, and brings it back afterwards." for name in self._pausing]
        self._host.report("\n".join(lines))
        return plans

    def run(self) -> RaceResult:
        plans, daemon, report = self.announce(), self._host.daemon, self._host.report
        for entrant in self._still_in():
            with self._dropping(entrant):
                fetch(plans[entrant.label], self._host)
        if self._still_in():
            with trial_name_taken(daemon, self._owner, report) as name, ExitStack() as pauses:
                for other in self._pausing[1:]:
                    pauses.enter_context(paused(daemon, other, report))
                for entrant in self._still_in():
                    with self._dropping(entrant):
                        self._try(entrant, name)
        return RaceResult.of([*self._standings.values()])

    def _still_in(self) -> list[Entrant]:
        return [entrant for entrant in self._entrants if not self._standings[entrant.label].dropped]

    @contextmanager
    def _dropping(self, entrant: Entrant) -> Iterator[None]:
        """An entry's own failure drops it. The host's ends the race."""
        try:
            yield
        except HostError:
            raise
        except QwenstackError as error:
            self._standings[entrant.label].dropped = error.findings[0]
            self._host.report("\n".join([f"dropping {entrant.label}", *map(str, error.findings)]))

    def _try(self, entrant: Entrant, name: str) -> None:
        daemon, report, standing = self._host.daemon, self._host.report, self._standings[entrant.label]
        report(f"starting {entrant.label}")
        with trial_stack(daemon, entrant.recipe, name, report) as (stack, endpoint):
            own = {"name": entrant.recipe.name, "recipe": entrant.recipe.to_data()}
            subject = place_of_stack(daemon, stack).subject.model_copy(update=own)
            checks, timed = Run(kind="check", subject=subject), Run(kind="bench", subject=subject)
            timeout = self._course.timeout
            measure_into(
                checks, endpoint, timeout, lambda to: run_checks(to, self._checks, report, None, checks.checks)
            )
            standing.runs.append(keep_run(checks, report).id)
            if checks.failures:
                raise QwenstackError.from_findings(checks.failures)
            measure_into(timed, endpoint, timeout, lambda client: self._time(client, entrant, timed))
            standing.runs.append(keep_run(timed, report).id)

    async def _time(self, client: Client, entrant: Entrant, run: Run) -> None:
        """A short answer is topped up at the entry's own speed, so that none wins by saying less."""
        course, standing = self._course, self._standings[entrant.label]
        answer = course.answer or _USUAL_ANSWER
        goal = Goal("decode", _SPEED_PROMPT, answer, repeats=course.sessions)
        run.speeds = Speeds(measurements=[await measure(client, goal.case(self._depth), goal.repeats)])
        speed, seconds = goal.figure(run.speeds.measurements[0]), []
        for number in range(1, course.sessions + 1):
            session = Conversation(client, random.Random(number), self._depth, _TURNS, answer, {"temperature": 0})
            turns, replies = zip(*[pair async for pair in session.replay()], strict=True)
            seconds.append(fmean(r.latency + max(answer - r.completion_tokens, 0) / speed.mean for r in replies))
            self._host.report(f"session {number}: {seconds[-1]:.2f} s a turn")
            run.session = judged(list(turns), entrant.recipe.engine, entrant.recipe)
        standing.turn_seconds, standing.generation_speed = Spread.of(seconds), speed


def _in_the_way(entrants: Sequence[Entrant], daemon: Daemon) -> list[str]:
    """The entries' own stacks, those that hold a GPU, and those that a killed race has left paused."""
    names, needs_gpu = {each.recipe.name for each in entrants}, any(each.recipe.uses_gpu for each in entrants)
    found = [
        stack.name
        for stack in list_stacks(daemon)
        if (stack.holds_memory or load_pause(daemon.key, stack.name))
        and (stack.name in names or (needs_gpu and stack.uses_gpu))
    ]
    return [name for name in found if name not in map(trial_stack_name, [*found, *names])]


def _session_depth(contexts: dict[str, int], course: Course) -> int:
    wanted = course.depth or SHORTEST_SESSION
    for label, context in contexts.items():
        if context < wanted:
            cause = f"The race's sessions need a context of {wanted}, and {label} has {context}."
            raise InputError(cause, "Give all a longer one with --set context=TOKENS, or lower --prompt.")
    depth = course.depth or min([_USUAL_DEPTH, *contexts.values()])
    if (course.answer or 0) > depth // 4:
        raise InputError(f"--generate leaves a session of {depth} no room.", f"Ask for {depth // 4} or less.")
    return depth
