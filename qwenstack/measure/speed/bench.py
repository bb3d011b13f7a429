"""`bench`: how fast is this server?"""

from qwenstack.errors import InputError
from qwenstack.facts.results import Speeds
from qwenstack.measure.amounts import MAX_STREAMS, SHORTEST_PROMPT, Amounts, count, counts
from qwenstack.measure.client import DEFAULT_TIMEOUT
from qwenstack.measure.keeping import kept
from qwenstack.measure.sessions.agent_bench import agent_bench
from qwenstack.measure.speed.draft_gain import gain_notes
from qwenstack.measure.speed.gpu_memory import PeakMemory
from qwenstack.measure.speed.measure import run_workload
from qwenstack.measure.speed.workload import QUICK, Workload
from qwenstack.measure.target import Target, measure_into, name_of, open_target
from qwenstack.progress import Report, silent
from qwenstack.state.runs import Run


def bench(
    target: Target = None,
    *,
    model: str | None = None,
    prompt: Amounts = None,
    depth: Amounts = None,
    concurrency: Amounts = None,
    generate: int | str | None = None,
    repeats: int | None = None,
    warm: bool = True,
    rewrite: bool = False,
    quick: bool = False,
    native: bool = False,
    agent: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    report: Report = silent,
) -> Run:
    """The stored run. What was measured is kept if the server fails, or after Ctrl-C."""
    if rewrite and (agent or native):
        raise InputError("--rewrite adds a case to the usual ones, which --agent and --native replace.", "Keep one.")
    if agent:
        if native or any(value is not None for value in (prompt, concurrency, repeats)):
            cause = "--agent replays one session, so --prompt, --concurrency, --repeats and --native do not apply."
            raise InputError(cause, "Shape it with --depth and --generate. `check --soak` runs many sessions at once.")
        tokens = Workload().generate if generate is None else count(generate, "--generate")
        return agent_bench(target, model, depth, tokens, quick, timeout, report)
    usual = QUICK if quick else Workload()
    workload = Workload(
        usual.prompts if prompt is None else counts(prompt, "--prompt", SHORTEST_PROMPT),
        usual.depths if depth is None else counts(depth, "--depth", 0),
        usual.concurrency if concurrency is None else counts(concurrency, "--concurrency", 1, MAX_STREAMS),
        usual.generate if generate is None else count(generate, "--generate"),
        usual.repeats if repeats is None else count(repeats, "--repeats", 1, 1000),
        warm,
        rewrite,
    )
    if native and "://" in (name_of(target) or ""):
        raise InputError("--native runs in a stack's image, so it cannot measure a URL.", "Leave one of the two out.")
    if native:
        from qwenstack.measure.speed.native import native_bench  # a URL needs none of Docker's libraries

        return native_bench(name_of(target), workload, report)
    with open_target(target, model) as (endpoint, place):
        run = Run(kind="bench", subject=place.subject)
        speeds = run.speeds = Speeds()
        if place.is_relayed:
            speeds.notes.append("First tokens wait for the relay to the Docker host; run bench there for less.")
        with kept(run, report):
            with PeakMemory(place.gpu_bytes_in_use) as peak:
                measure_into(run, endpoint, timeout, lambda client: run_workload(client, workload, report, speeds))
            peak.record_in(speeds, counts_other_programs=place.counts_other_programs)
            speeds.notes += gain_notes(speeds, run.subject, report)
    return run
