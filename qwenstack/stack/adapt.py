"""`up --adapt`: a start that tries ever smaller settings when memory runs out."""

from dataclasses import replace

from qwenstack.engines.moves import Concession
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding
from qwenstack.hub.lookup import models_for
from qwenstack.loading import recipe_text, with_changes
from qwenstack.preparing.preflight import host_for
from qwenstack.runtime.stacks import Stack
from qwenstack.sizing.ladder import MemoryKind, ladder
from qwenstack.sizing.verdict import DOES_NOT_FIT
from qwenstack.stack.apply import WayBack
from qwenstack.stack.docker_host import DockerHost
from qwenstack.stack.pausing import stacks_to_replace
from qwenstack.stack.resolve import UpRequest, resolve
from qwenstack.stack.up import bring_up
from qwenstack.stack.watch import StartFailed

_SHORT_OF: dict[str, MemoryKind | None] = {
    "cuda-oom": "gpu",
    "kv-cache-too-small": "cache",
    "free-memory-below-utilization": "gpu",
    "mamba-blocks-vs-max-num-seqs": "cache",
    "host-oom-kill": "ram",
    DOES_NOT_FIT: None,
}


def bring_up_adapting(request: UpRequest, host: DockerHost) -> Stack:
    """Try `up` again with each smaller step for as long as memory is what fails, and roll back only after the last."""
    way_back = WayBack.of(request.recipe.name, host, replaces_others=bool(request.replace))
    attempt, step, has_started = replace(request, rollback=False), None, False
    steps: list[Concession] | None = None
    while True:
        try:
            stack = bring_up(attempt, host)
            break
        except QwenstackError as failure:
            has_started = has_started or isinstance(failure, StartFailed)
            shortage = next((found for found in failure.findings if found.code in _SHORT_OF), None)
            if shortage and steps is None:
                steps = _smaller_steps(request, shortage, host)
            if not (shortage and steps):
                if request.rollback and has_started and way_back:
                    way_back.take(failure, resolve(attempt, host), host)
                raise
            step = steps.pop(0)
            attempt = replace(attempt, recipe=with_changes(request.recipe, step.changes))
            host.report(f"{shortage.cause} Trying smaller settings.")
    if step:
        kept = recipe_text(step.changes).partition("\n")[2].rstrip()
        host.report(f"To fit, it gave up this: {step.gave_up}\nTo start this way directly, add to your recipe:\n{kept}")
    return stack


def _smaller_steps(request: UpRequest, shortage: Finding, host: DockerHost) -> list[Concession]:
    recipe = request.recipe
    probed = host_for(recipe.name, host.daemon, leaving=stacks_to_replace(host.daemon, recipe.name, request.replace))
    return ladder(recipe, probed, models_for(probed), _SHORT_OF[shortage.code] if recipe.uses_gpu else None)
