"""A start that tries ever smaller settings when memory runs out."""

from collections.abc import Sequence

from qwenstack.engines.moves import Concession
from qwenstack.errors import QwenstackError
from qwenstack.hub.lookup import models_for
from qwenstack.loading import recipe_text, with_changes
from qwenstack.preparing.preflight import host_for
from qwenstack.progress import Progress, Report
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.stacks import Stack, get_stack
from qwenstack.sizing.ladder import MemoryKind, ladder
from qwenstack.sizing.verdict import DOES_NOT_FIT
from qwenstack.stack.keys import held_key
from qwenstack.stack.replacing import stacks_to_replace
from qwenstack.stack.rollback import roll_back
from qwenstack.stack.up import StartFailed, up
from qwenstack.state.stacks import load_last_good

_SHORT_OF: dict[str, MemoryKind | None] = {
    "cuda-oom": "gpu",
    "kv-cache-too-small": "cache",
    "free-memory-below-utilization": "gpu",
    "mamba-blocks-vs-max-num-seqs": "cache",
    "host-oom-kill": "ram",
    DOES_NOT_FIT: None,
}


def up_adapting(
    recipe: Recipe,
    *,
    force: bool,
    rollback: bool,
    report: Report,
    daemon: Daemon,
    settings: Sequence[str] = (),
    replace: Sequence[str] = (),
) -> Stack:
    """`up`, tried again with each step of the planner's ladder for as long as memory is what fails."""
    steps: list[Concession] | None = None
    step, has_started, held = None, False, held_key(daemon, recipe.name)
    before = get_stack(daemon, recipe.name)
    rollback = rollback and (not replace or bool(before and before.is_running))
    while True:
        attempt = with_changes(recipe, step.changes) if step else recipe
        try:
            stack = up(
                attempt, force=force, rollback=False, report=report, daemon=daemon, settings=settings, replace=replace
            )
            break
        except QwenstackError as failure:
            shortage = next((found for found in failure.findings if found.code in _SHORT_OF), None)
            has_started |= isinstance(failure, StartFailed)
            if shortage and steps is None:
                short_of = _SHORT_OF[shortage.code] if recipe.uses_gpu else None
                host = host_for(recipe.name, daemon, leaving=stacks_to_replace(daemon, recipe.name, replace))
                steps = ladder(recipe, host, models_for(host), short_of)
            if not (shortage and steps):
                if rollback and has_started and (good := load_last_good(daemon.key, recipe.name)):
                    roll_back(failure, attempt, good, held, daemon, Progress(report))
                raise
            step = steps.pop(0)
            report(f"{shortage.cause} Trying smaller settings.")
    if step:
        kept = recipe_text(step.changes).partition("\n")[2].rstrip()
        report(f"To fit, it gave up this: {step.gave_up}\nTo start this way directly, add to your recipe:\n{kept}")
    return stack
