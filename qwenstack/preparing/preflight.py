"""The quick checks before a start: can this host run the recipe, and does it fit beside what already runs?"""

from collections.abc import Collection
from contextlib import suppress

from qwenstack.engines.plan import gpu_findings, situation_of
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.cuda import parse_version
from qwenstack.facts.host import Host
from qwenstack.findings import Finding, errors_in
from qwenstack.host.access import access_findings
from qwenstack.host.findings import gpu_problem_findings
from qwenstack.host.probe import engine_info, probe_host
from qwenstack.host.selinux import selinux_findings
from qwenstack.hub.checkpoint import checkpoint_findings
from qwenstack.hub.lookup import models_for
from qwenstack.images.compatibility import architecture_findings, cuda_findings, foreseen_findings
from qwenstack.images.new_enough import support_findings
from qwenstack.preparing.holders import unsized_beside_others, with_holders
from qwenstack.recipe.members import of_each
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.images import local_image
from qwenstack.runtime.model_states import is_asleep
from qwenstack.runtime.stacks import list_stacks
from qwenstack.sizing.neighbours import beside, beside_its_encoders
from qwenstack.sizing.together import together
from qwenstack.sizing.verdict import verdict
from qwenstack.state.stacks import load_record


def preflight(recipe: Recipe, daemon: Daemon, leaving: Collection[str] = ()) -> list[Finding]:
    """Errors are what is known to fail. What cannot be found out is never one. The `leaving` stacks do not count."""
    probed = probe_host(daemon, gpus=recipe.uses_gpu)
    host = with_stacks(probed, recipe.name, daemon, leaving)
    if recipe.uses_gpu and not host.gpus and (no_gpu := errors_in(gpu_findings(recipe, host))):
        return gpu_problem_findings(host) + no_gpu  # no other image or toolkit would help
    info = engine_info(daemon)
    findings = image_findings(recipe, host, daemon) + selinux_findings(recipe, info)
    findings += checkpoint_findings(recipe, files_are_here=daemon.is_local)
    if recipe.uses_gpu:
        findings += gpu_problem_findings(host) + access_findings(recipe, host, daemon)
        findings += unsized_beside_others(
            recipe, host, (each for each in list_stacks(daemon) if each.name not in leaving)
        )
    # The Hub takes seconds, which is worth it only before a large download that nothing else stops.
    ask_hub = recipe.uses_gpu and not errors_in(findings)

    def without(more: Collection[str]) -> list[Finding]:
        return memory_findings(recipe, with_stacks(probed, recipe.name, daemon, [*leaving, *more]), ask_hub=ask_hub)

    memory = memory_findings(recipe, host, ask_hub=ask_hub)
    return findings + with_holders(memory, recipe, host, daemon, leaving, without)


def host_for(name: str | None, daemon: Daemon | None, *, gpus: bool = True, leaving: Collection[str] = ()) -> Host:
    """The host as the stack of this name will find it: other stacks count in full, and its own predecessor not."""
    host = probe_host(daemon, gpus=gpus)
    return with_stacks(host, name, daemon, leaving) if daemon else host


def with_stacks(host: Host, name: str | None, daemon: Daemon, leaving: Collection[str] = ()) -> Host:
    kept, freed, asleep = list[Recipe](), list[Recipe | None](), list[Recipe]()
    for stack in (stack for stack in list_stacks(daemon) if stack.holds_memory):
        recipe = load_record(daemon.key, stack.name)
        sleeps = recipe and (recipe.idle_unload or recipe.more_models) and is_asleep(daemon, stack)
        if stack.name == name or stack.name in leaving:
            freed += [] if sleeps else [recipe]
        elif recipe:
            (asleep if sleeps else kept).append(recipe)
    return beside(host, kept, freed, models_for(host, ask_hub=False), asleep) if kept or freed or asleep else host


def image_findings(recipe: Recipe, host: Host, daemon: Daemon | None) -> list[Finding]:
    facts = local_image(daemon, recipe.image) if daemon else None
    if facts is None and recipe.build:
        return foreseen_findings(recipe, host)  # it is yet to be built, for this very host
    image_cuda = None
    with suppress(InputError):
        image_cuda = parse_version(facts.env["CUDA_VERSION"]) if facts and "CUDA_VERSION" in facts.env else None
    architecture = facts.architecture if facts else None
    findings = architecture_findings(recipe, host, architecture) + cuda_findings(recipe, host, image_cuda)
    return findings + foreseen_findings(recipe, host)


def memory_findings(recipe: Recipe, host: Host, *, ask_hub: bool) -> list[Finding]:
    if errors_in(findings := gpu_findings(recipe, host)):
        return findings
    if recipe.more_models:
        findings = of_each(recipe, lambda member: memory_findings(member, host, ask_hub=ask_hub))
        with suppress(QwenstackError):  # the model that cannot be sized has said so
            findings += together(recipe, host, models_for(host, ask_hub=ask_hub)).findings()
        return findings
    models = models_for(host, ask_hub=ask_hub)
    host = beside_its_encoders(recipe, host, models)
    too_old = support_findings(recipe, host, models)
    try:
        situation = situation_of(recipe, host, models, must_size=True)
    except QwenstackError as error:
        reason = error.findings[0]
        unsized = Finding("info", f"Memory was not checked. {reason.cause}", reason.fix, code="not-sized")
        return [*too_old, *findings, unsized]
    assert situation.plan
    return too_old + verdict(situation, situation.plan)
