"""`prove`: every check that qwenstack has, in order, on this hardware, written up for a bug ticket."""

import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from qwenstack.building.verify import verify
from qwenstack.compose.keys import has_key
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.doctor.examine import doctor
from qwenstack.engines import checked
from qwenstack.errors import InputError, QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.hub.lookup import models_for
from qwenstack.loading import recipe_text
from qwenstack.measure.checks.check import check
from qwenstack.measure.report.setup import setup_of
from qwenstack.measure.report.tables import Table, check_table, speed_table
from qwenstack.measure.speed.bench import bench
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Report
from qwenstack.recipe.differences import differences
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import shareable
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.logs import read_log
from qwenstack.runtime.stacks import find_stack, get_stack
from qwenstack.sizing.report import report_on
from qwenstack.stack.down import down
from qwenstack.stack.keys import held_key
from qwenstack.stack.resolve import with_exported_address
from qwenstack.stack.up import up
from qwenstack.state.runs import Run
from qwenstack.state.stacks import load_record
from qwenstack.tables import aligned

PROOF_VERSION = 1
_LOG_LINES = 40

StepOutcome = tuple[Sequence[str], Sequence[Finding]]
"""What a step saw, as lines, and what it found."""


@dataclass(frozen=True)
class StepReport:
    name: str
    lines: Sequence[str] = ()
    findings: Sequence[Finding] = ()

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)

    @property
    def text(self) -> str:
        """Fit to be posted: without secrets, and without the name of the home folder."""
        return shareable("\n".join([*self.lines, *map(str, self.findings)]))


@dataclass
class Proof:
    recipe: Recipe
    steps: list[StepReport] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(step.ok for step in self.steps)

    def markdown(self) -> str:
        failed = ", ".join(step.name for step in self.steps if not step.ok)
        parts = [
            f"# qwenstack proof of {self.recipe.name}: {f'failed at {failed}' if failed else 'passed'}",
            f"qwenstack {version('qwenstack')}, Python {platform.python_version()}, {platform.platform()}, "
            f"report format {PROOF_VERSION}",
        ]
        for step in self.steps:
            # Longer than any run of backticks in the text, which may be a model's answer.
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", step.text))])
            parts.append(f"## {step.name}: {'ok' if step.ok else 'failed'}\n\n{fence}text\n{step.text}\n{fence}")
        return "\n\n".join(parts) + "\n"


def prove(recipe: Recipe, *, quick: bool, force: bool, report: Report) -> Proof:
    """A failure is a step of the proof, never an exception. A stack that this started is removed again."""
    recipe = with_exported_address(recipe)
    proof = Proof(recipe, [StepReport("recipe", recipe_text(recipe.to_data()).splitlines(), checked(recipe))])

    def run(name: str, action: Callable[[], StepOutcome]) -> bool:
        report(f"== {name}")
        try:
            proof.steps.append(StepReport(name, *action()))
        except QwenstackError as error:
            proof.steps.append(StepReport(name, (), error.findings))
        return proof.steps[-1].ok

    run("doctor", lambda: ((), doctor(recipe, deep=recipe.uses_gpu, report=report).findings))
    try:
        daemon = connect()
    except QwenstackError:
        return proof  # doctor has said why
    existed = get_stack(daemon, recipe.name) is not None
    had_key, recorded = held_key(daemon, recipe.name).exists, load_record(daemon.key, recipe.name)
    changes_key = has_key(recipe) != had_key
    if existed and (recorded is None or differences(recorded, recipe) or changes_key):
        raise InputError(
            f"The stack {recipe.name} exists with other settings, and proving would replace it.",
            f"Remove it first (qwenstack down {recipe.name}), or add --name and --set port=PORT.",
        )
    run("fit", lambda: _fit(recipe))
    try:
        if run("up", lambda: _up(recipe, force, report)):
            run("verify", lambda: ((), verify(recipe.image, daemon, recipe).findings))
            run("check", lambda: _measured(check(recipe, quick=quick, report=report), check_table))
            run("bench", lambda: _measured(bench(recipe, quick=quick, report=report), speed_table))
        if get_stack(daemon, recipe.name):
            run("log", lambda: _log(recipe.name))
    finally:
        if not existed:
            down(recipe.name, forget_key=not had_key)
    return proof


def _fit(recipe: Recipe) -> StepOutcome:
    host = host_for(recipe.name, connect())
    sized = report_on(recipe, host, models_for(host))
    return sized.lines("#"), sized.findings


def _up(recipe: Recipe, force: bool, report: Report) -> StepOutcome:
    said: list[str] = []

    def note(line: str) -> None:
        said.append(line)
        report(line)

    try:
        stack = up(recipe, force=force, rollback=False, report=note)
    except QwenstackError as error:
        return said, error.findings
    return [*said, f"image id: {stack.image_id}"], ()


def _measured(run: Run, table_of: Callable[[list[Run]], Table]) -> StepOutcome:
    table = table_of([run])
    about = [f"{name}: {text}" for name, text in setup_of(run.subject).items() if text]
    return [*about, *aligned(table.header, table.rows), *table.notes], run.failures


def _log(name: str) -> StepOutcome:
    daemon = connect()
    stack = find_stack(daemon, name)
    log = read_log(daemon, stack)
    return log.splitlines()[-_LOG_LINES:], [found for found in diagnose_text(log, stack.engine) if found.evidence]
