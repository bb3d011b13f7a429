import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qwenstack.cli import measuring, output
from qwenstack.cli.options import AsJson, EngineFlags, OptionalRecipe, SetOption, StackName, required_recipe
from qwenstack.errors import InputError
from qwenstack.measure import amounts

if TYPE_CHECKING:
    from qwenstack.measure.checks.suite import CheckOptions
    from qwenstack.recipe.schema import Recipe

_BUDGET = "30m"


class GoalChoice(StrEnum):
    decode = "decode"
    rewrite = "rewrite"
    prefill = "prefill"
    throughput = "throughput"


def _tokens(about: str) -> Any:
    return typer.Option(metavar="N", help=f"{about}; by default the goal's own.")


def command(
    recipe: OptionalRecipe = None,
    engine_flags: EngineFlags = None,
    race: Annotated[
        bool, typer.Option("--race", help="Compare the recipes that are named, or else the rows of `init`.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what a race would download and pause.")] = False,
    goal: Annotated[GoalChoice, typer.Option(case_sensitive=False, help="What to make faster.")] = GoalChoice.decode,
    budget: Annotated[str, typer.Option(metavar="TIME", help="How long to search, such as 90s or 1h30m.")] = _BUDGET,
    trials: Annotated[int | None, typer.Option(min=2, help="Start at most this many, before the repeats.")] = None,
    space: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Search this in place of the usual; repeats.")
    ] = None,
    prompt: Annotated[str | None, _tokens("The measured prompt's length")] = None,
    generate: Annotated[str | None, _tokens("Tokens to generate")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=amounts.MAX_STREAMS, help="Requests at once.")] = None,
    repeats: Annotated[int, typer.Option(min=2, max=100, help="Measurements in each trial.")] = 3,
    only: measuring.Only = None,
    skip: measuring.Skip = None,
    recall: measuring.Recall = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not resume an interrupted search.")] = False,
    file: Annotated[Path | None, typer.Option("--output", "-o", help="By default NAME-tuned.yml.")] = None,
    settings: SetOption = None,
    name: StackName = None,
    timeout: measuring.Timeout = 120,
    as_json: AsJson = False,
) -> None:
    """Search for faster settings that still answer right and write them as a recipe, or race whole recipes."""
    from qwenstack.cli.run_outputs import TunedRun
    from qwenstack.measure.checks.suite import CheckOptions, select
    from qwenstack.measure.report.tables import trial_table
    from qwenstack.measure.tuning.goals import Goal
    from qwenstack.measure.tuning.knobs import parse_knob
    from qwenstack.measure.tuning.tune import Search, tune
    from qwenstack.measure.tuning.tuned_recipe import output_path, tuned_text
    from qwenstack.preparing.inputs import input_files
    from qwenstack.preparing.prepare import prepare
    from qwenstack.state.output_file import OutputFile

    checks = CheckOptions(select(amounts.words(only), amounts.words(skip)), amounts.recall_length(recall))
    if race:
        of_a_search: dict[str, object] = {"--goal": goal != "decode", "--budget": budget != _BUDGET, "--space": space}
        of_a_search |= {
            "--trials": trials,
            "--concurrency": concurrency,
            "--fresh": fresh,
            "--output": file,
            "--name": name,
        }
        if given := [option for option, value in of_a_search.items() if value]:
            raise InputError(f"{given[0]} belongs to a search, and --race searches nothing.", "Leave it out.")
        names = [*([recipe] if recipe else []), *(engine_flags or [])]
        _race(names, settings or [], checks, prompt, generate, repeats, timeout, dry_run, as_json)
        return
    if dry_run:
        raise InputError("--dry-run belongs to a race.", "Add --race, or leave it out.")
    measured = Goal(
        goal.value,
        None if prompt is None else amounts.count(prompt, "--prompt", amounts.SHORTEST_PROMPT),
        None if generate is None else amounts.count(generate, "--generate", 2 if goal in ("decode", "rewrite") else 1),
        concurrency,
        repeats,
    )
    knobs = [parse_knob(text) for text in space or []]
    search = Search(measured, measuring.seconds(budget, "--budget"), trials, knobs, checks, timeout, resume=not fresh)
    source, engine_flags = required_recipe(recipe, engine_flags)
    loaded = prepare(source, settings, engine_flags, name=name, report=output.progress)
    path = output_path(source, loaded.name, file)
    target = OutputFile(path, input_files(source, loaded))
    if as_json and target.is_stdout:
        raise InputError("--json and the recipe would both go to standard output.", "Give -o a file.")

    def write(winner: "Recipe") -> None:
        target.write(tuned_text(source, winner, None if target.is_stream else path), output.progress)

    try:
        with measuring.signals_interrupt():
            run = tune(loaded, search, on_winner=write, report=output.progress)
    except KeyboardInterrupt:
        output.progress("\nInterrupted. No finished trial is lost: the same command resumes the search.")
        raise
    has_winner = bool(run.tuning and run.tuning.winner)
    if as_json:
        output.json(TunedRun(file=path if has_winner else None, **run.to_json()))
        return
    if not target.is_stdout:
        measuring.print_table(trial_table(run))
    if has_winner and not target.is_stream:
        output.data(f"Wrote {path}. To start it: qwenstack up {shlex.quote(str(path))}")


def _race(
    names: list[str],
    settings: list[str],
    checks: "CheckOptions",
    prompt: str | None,
    generate: str | None,
    repeats: int,
    timeout: int,
    dry_run: bool,
    as_json: bool,
) -> None:
    from qwenstack.measure.racing.entrants import entrants_named
    from qwenstack.measure.racing.race import Course, Race
    from qwenstack.measure.sessions.conversation import SHORTEST_SESSION
    from qwenstack.stack.docker_host import DockerHost

    if dry_run and as_json:
        raise InputError("--dry-run has no result for --json to print.", "Leave one of the two out.")
    depth = None if prompt is None else amounts.count(prompt, "--prompt", SHORTEST_SESSION)
    answer = None if generate is None else amounts.count(generate, "--generate", 2)
    entrants = entrants_named(names, settings, output.progress)
    host = DockerHost.current(output.data if dry_run else output.progress)
    race = Race(entrants, Course(checks, depth, answer, repeats, timeout), host)
    if dry_run:
        race.announce()
        return
    with measuring.signals_interrupt():
        result = race.run()
    if as_json:
        output.json(result)
    else:
        output.data("\n".join(result.lines()))
    raise typer.Exit(0 if result.ok else 1)
