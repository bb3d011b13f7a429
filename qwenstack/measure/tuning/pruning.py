"""Why a candidate is not worth starting, or not safe to."""

from qwenstack.engines import lint
from qwenstack.engines.plan import ModelSource, plan
from qwenstack.errors import QwenstackError
from qwenstack.facts.host import Host, gib
from qwenstack.findings import errors_in
from qwenstack.recipe.schema import Recipe

# On top of the planner's own reserve. Elsewhere a wrong estimate costs a trial; here it freezes the machine.
_SHARED_MEMORY_MARGIN = 0.05
# Twice this is reported to have hung a GB10.
_MOST_BATCHED_TOKENS = 32768


def new_risk(start: Recipe, candidate: Recipe) -> str:
    accepted = {finding.code for finding in lint(start)}
    risks = [
        finding
        for finding in lint(candidate)
        if finding.severity == "error" or (finding.severity == "warning" and finding.code not in accepted)
    ]
    return risks[0].cause if risks else ""


def memory_objection(recipe: Recipe, host: Host, models: ModelSource) -> str:
    try:
        planned = plan(recipe, host, models)
    except QwenstackError as error:
        is_safe = not (recipe.uses_gpu and host.shares_ram)
        return "" if is_safe else f"Its memory cannot be estimated: {error.cause}"
    if not planned.fits:
        return (
            f"It does not fit, by {gib(planned.shortfall)}."
            if planned.shortfall
            else errors_in(planned.findings)[0].cause
        )
    if recipe.uses_gpu and host.shares_ram:
        if (recipe.batch_size or 0) > _MOST_BATCHED_TOKENS:
            return f"Over {_MOST_BATCHED_TOKENS} batched tokens can freeze a machine whose GPU shares its memory."
        if any((device.spare or 0) <= (device.capacity or 0) * _SHARED_MEMORY_MARGIN for device in planned.devices):
            return "It comes too near the limit of the memory that the GPU shares with the system."
    return ""
