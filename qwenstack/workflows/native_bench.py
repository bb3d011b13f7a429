"""`bench --native`: llama-bench, from a stack's image and with the flags that its server was given."""

import shlex

from qwenstack.bench.results import Speeds
from qwenstack.bench.speed import native
from qwenstack.bench.speed.gpu_memory import PeakMemory
from qwenstack.bench.speed.workload import Workload
from qwenstack.engines import engine_named
from qwenstack.errors import InputError, QwenstackError
from qwenstack.runtime.daemon import Daemon, connect
from qwenstack.runtime.inside import setup_of
from qwenstack.runtime.oneshot import run_once
from qwenstack.runtime.stacks import Stack, find_stack
from qwenstack.state.runs import Run, keep_run
from qwenstack.workflows.pausing import paused
from qwenstack.workflows.progress import Report
from qwenstack.workflows.target import place_of_stack

_MOST_SECONDS = 4 * 3600


def native_bench(stack_name: str | None, workload: Workload, report: Report) -> Run:
    daemon = connect()
    stack = find_stack(daemon, stack_name)
    if stack.engine != "llamacpp":
        raise InputError(f"llama-bench is part of llama.cpp, and {stack.name} runs vLLM.", "Leave --native out.")
    commands = native.workload_argvs(workload, stack.context)
    (entrypoint, *subcommand), help_text = _find_program(daemon, stack)
    setup, place = setup_of(daemon, stack), place_of_stack(daemon, stack)
    settings, lacking = native.settings_argv(engine_named(stack.engine).read_flags(setup.argv), help_text)
    speeds = Speeds(notes=[f"This llama-bench has no --{flag}." for flag in lacking])
    with paused(daemon, stack.name, report), PeakMemory(place.gpu_bytes_in_use) as peak:
        for command in commands:
            argv = [*subcommand, *settings, *command]
            report(shlex.join([entrypoint, *argv]))
            status, output = run_once(
                daemon,
                stack.image_id,
                argv,
                entrypoint=entrypoint,
                gpus=stack.uses_gpu,
                mounts=setup.mounts,
                env=setup.env,
                network="--hf-repo" in settings,
                timeout=_MOST_SECONDS,
            )
            measurements = native.parse_output(output)
            if status or not measurements:
                cause = f"llama-bench gave no full result (exit code {status})."
                raise QwenstackError(cause, "Try a shorter --depth, or leave --native out.", evidence=output[-800:])
            speeds.measurements += measurements
    speeds.peak_gpu_mib = peak.mib
    return keep_run(Run(kind="native", subject=place.subject, speeds=speeds), report)


def _find_program(daemon: Daemon, stack: Stack) -> tuple[tuple[str, ...], str]:
    for program in native.PROGRAMS:
        _, text = run_once(daemon, stack.image_id, [*program[1:], "--help"], entrypoint=program[0], gpus=stack.uses_gpu)
        if "--n-prompt" in text:
            return program, text
    raise QwenstackError(
        f"{stack.image} holds no llama-bench.", native.where_to_get(stack.image), code="no-llama-bench"
    )
