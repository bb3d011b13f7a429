"""Who holds the memory that a new stack lacks, and which stacks it would have to replace."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from qwenstack.engines import engine_for
from qwenstack.facts.host import MIB, Host
from qwenstack.findings import Finding
from qwenstack.host.programs import program_memory
from qwenstack.hub.lookup import models_for
from qwenstack.recipe.schema import Recipe
from qwenstack.redaction import printable
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.machine import machine_of
from qwenstack.runtime.stacks import Stack, list_stacks
from qwenstack.sizing.neighbours import devices_of
from qwenstack.sizing.verdict import DOES_NOT_FIT, MAY_NOT_FIT, amount
from qwenstack.state.stacks import load_record

_SMALLEST_NAMED = 100 * MIB
_MOST_PROGRAMS = 4
_MOST_REPLACED = 3


def with_holders(
    findings: list[Finding],
    recipe: Recipe,
    host: Host,
    daemon: Daemon,
    leaving: Collection[str],
    findings_without: Callable[[Collection[str]], list[Finding]],
) -> list[Finding]:
    """The first shortage also says who is in the way. `findings_without` sizes the recipe with those stacks gone."""
    if not (short := next(filter(_is_shortage, findings), None)):
        return findings
    running = [stack for stack in list_stacks(daemon) if stack.holds_memory]
    others = [stack for stack in running if stack.name != recipe.name and stack.name not in leaving]
    held = [*(_stack_line(stack, host, daemon) for stack in others), *_program_lines(recipe, host, daemon, running)]
    names = [stack.name for stack in others]
    choices = (chosen for count in range(1, _MOST_REPLACED + 1) for chosen in combinations(names, count))
    enough = next((chosen for chosen in choices if not any(map(_is_shortage, findings_without(chosen)))), ())
    swap = f"It fits with {' '.join(f'--replace {name}' for name in enough)}, or else:\n" if enough else ""
    named = replace(short, cause=f"{short.cause} Memory is held by {'; '.join(held)}.", fix=swap + short.fix)
    return [named if held and finding is short else finding for finding in findings]


def unsized_beside_others(recipe: Recipe, host: Host, stacks: Iterable[Stack]) -> list[Finding]:
    """Nothing tells whether such a server fits. Where the GPU shares the RAM, a shortage can hang the host."""
    names = [stack.name for stack in stacks if stack.holds_memory and stack.uses_gpu and stack.name != recipe.name]
    if not (names and recipe.uses_gpu) or engine_for(recipe).has("sizing"):
        return []
    cause = f"{' and '.join(names)} may hold the GPU memory that {recipe.name} needs, which cannot be worked out."
    fix = f"To make room: {' '.join(f'--replace {name}' for name in names)}"
    return [Finding("error" if host.shares_ram else "warning", cause, fix, code=MAY_NOT_FIT)]


def _is_shortage(finding: Finding) -> bool:
    return finding.code in {DOES_NOT_FIT, MAY_NOT_FIT}


def _stack_line(stack: Stack, host: Host, daemon: Daemon) -> str:
    recipe = load_record(daemon.key, stack.name)
    devices = devices_of(recipe, host.emptied(), models_for(host, ask_hub=False)) if recipe else None
    sizes = [f"{amount(d.usage.total - d.usage.prompt_cache)} of {d.name}" for d in devices or ()]
    return f"the stack {stack.name}" + (f" (about {' and '.join(sizes)})" if sizes else "")


def _program_lines(recipe: Recipe, host: Host, daemon: Daemon, stacks: list[Stack]) -> Iterator[str]:
    if not (machine := machine_of(daemon)):
        return
    containers = {stack.container_id for stack in stacks}
    for on_gpus in [True, False] if recipe.uses_gpu and host.gpus else [False]:
        for name, size in program_memory(machine, containers, on_gpus=on_gpus)[:_MOST_PROGRAMS]:
            if size >= (_SMALLEST_NAMED if on_gpus else max(_SMALLEST_NAMED, (host.ram_total or 0) // 20)):
                yield f"{printable(name)} ({amount(size)} of {'GPU memory' if on_gpus else 'RAM'})"
