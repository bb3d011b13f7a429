"""`bench --native`: the engine's own benchmark program, from a stack's image and with its server's flags."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any

from qwenstack.engines import engine_named
from qwenstack.engines.native import NativeBench
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.results import Speeds
from qwenstack.host.probe import gpu_memory_in_use
from qwenstack.measure.keeping import kept
from qwenstack.measure.speed.gpu_memory import PeakMemory
from qwenstack.measure.speed.workload import Workload
from qwenstack.measure.target import place_of_stack
from qwenstack.progress import Report
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.inside import setup_of
from qwenstack.runtime.oneshot import run_once
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.stack.pausing import paused
from qwenstack.state.runs import Run

_MOST_SECONDS = 4 * 3600


def native_bench(stack_name: str | None, workload: Workload, report: Report) -> Run:
    daemon = connect()
    stack = find_stack(daemon, stack_name)
    engine = engine_named(stack.engine)
    native, dialect = engine.native, engine.dialect
    if stack.models:
        cause = f"{stack.name} serves several models, and --native repeats the command line of a server with one."
        raise InputError(cause, "Leave --native out, and choose the model with --model.", code="several-models")
    commands = native.workload_argvs(workload.cases(stack.context)[0], workload.repeats)
    (entrypoint, *subcommand), help_text = _find_program(daemon, stack, native)
    setup, place = setup_of(daemon, stack), place_of_stack(daemon, stack)
    flags, version = dialect.read_flags(setup.argv), dialect.version_named(engine.version_in(stack.image) or "?")
    settings, lacking = native.settings_argv(flags, dialect.resolve(flags, setup.env, version), help_text)
    speeds = Speeds(notes=[f"This {native.title} has no --{flag}." for flag in lacking])
    run = Run(kind="native", subject=place.subject)
    run.speeds = speeds
    with kept(run, report), paused(daemon, stack.name, report), PeakMemory(_taken_from_now(daemon)) as peak:
        for command in commands:
            argv = [*subcommand, *settings, *command]
            report(shlex.join([entrypoint, *argv]))
            status, output = run_once(
                daemon,
                stack.image_id,
                argv,
                entrypoint=entrypoint,
                gpus=setup.gpus,
                mounts=setup.mounts,
                env=setup.env,
                network=native.download_flag in settings,
                timeout=_MOST_SECONDS,
            )
            measurements = native.parse_output(output)
            if status or not measurements:
                cause = f"{native.title} gave no full result (exit code {status})."
                raise QwenstackError(cause, "Try a shorter --depth, or leave --native out.", evidence=output[-800:])
            speeds.measurements += measurements
            speeds.peak_gpu_mib = peak.mib
    return run


def _taken_from_now(daemon: Daemon) -> Callable[[], int | None]:
    """With the stack paused, what the cards hold now belongs to other programs."""
    before = gpu_memory_in_use(daemon) or 0
    return lambda: None if (used := gpu_memory_in_use(daemon)) is None else max(used - before, 0)


def _find_program(daemon: Daemon, stack: Stack, native: NativeBench[Any]) -> tuple[Sequence[str], str]:
    gpus = setup_of(daemon, stack).gpus
    for program in native.programs:
        _, text = run_once(daemon, stack.image_id, [*program[1:], "--help"], entrypoint=program[0], gpus=gpus)
        if native.help_mark in text:
            return program, text
    raise QwenstackError(
        f"{stack.image} holds no {native.title}.", native.where_to_get(stack.image), code=f"no-{native.title}"
    )
