"""One attempt to start a stack: write its Compose file, run that file, and wait for an answer."""

from collections.abc import Iterator
from contextlib import contextmanager

from docker.errors import APIError

from qwenstack.building.build import ensure_image
from qwenstack.compose import names
from qwenstack.compose.render import compose_data, render
from qwenstack.diagnosis.root import UNKNOWN
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import QwenstackError
from qwenstack.findings import Finding, errors_in
from qwenstack.host.access import gpu_variables
from qwenstack.progress import Progress
from qwenstack.recipe.schema import Recipe
from qwenstack.runtime.compose import compose_up
from qwenstack.runtime.containers import stop_stack
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.events import ran_out_of_memory
from qwenstack.runtime.images import image_id, pull_image
from qwenstack.runtime.logs import OUT_OF_MEMORY, read_log
from qwenstack.runtime.snap import docker_is_snap
from qwenstack.runtime.stacks import Stack, find_stack, get_stack
from qwenstack.stack.overrides import merged
from qwenstack.stack.watch import EngineDied, Watch
from qwenstack.state.stacks import load_last_good, write_compose_file

_SHOWN_LINES = 8


def fetch_images(recipe: Recipe, daemon: Daemon, progress: Progress) -> None:
    for service in compose_data(recipe)["services"].values():
        image = service["image"]
        if recipe.build and image == recipe.image:
            ensure_image(recipe, daemon, progress.within("image"))
        elif not image_id(daemon, image):
            progress.enter("image", f"pulling {image}")
            pull_image(daemon, image, progress.say)


def start(recipe: Recipe, variables: dict[str, str], home: str, daemon: Daemon, progress: Progress) -> Stack:
    project, before = names.project_name(recipe.name), get_stack(daemon, recipe.name)
    # To a snap, ${HOME} is a folder of its own.
    text = render(recipe, home=None if daemon.is_local and not docker_is_snap() else home)
    variables = variables | gpu_variables(recipe, daemon)
    file = write_compose_file(daemon.key, recipe.name, text, variables, progress.say)
    settled = {*variables, names.PORT_VARIABLE, names.BIND_VARIABLE}
    first = [recipe.service, *[names.addon_service(recipe.service, names.PROXY_SERVICE)] * ("proxy" in recipe.addons)]
    progress.enter("starting", recipe.name)
    with merged(recipe, file, settled) as (overrides, services):
        with explained():
            compose_up(file, project, first, settled, overrides)
        stack = await_answer(daemon, recipe.name, before, progress, recipe.health.start_period)
        # vLLM sizes its cache from free memory, so nothing else may start while it measures.
        if later := [service for service in services if service not in first]:
            with explained():
                compose_up(file, project, later, settled, overrides)
    return stack


def await_answer(daemon: Daemon, name: str, before: Stack | None, progress: Progress, patience: int) -> Stack:
    """A stack that fails is stopped, so that it does not loop, and is kept, so that its log can be read."""
    stack = find_stack(daemon, name)
    is_same = before is not None and before.container_id == stack.container_id
    was_running = is_same and before is not None and before.started_at == stack.started_at
    since = before.finished_at if before and is_same and not was_running and before.state != "restarting" else 0
    good = load_last_good(daemon.key, name) if was_running and stack.models else None
    is_proven = good is not None and good.container_id == stack.container_id
    watch = Watch(daemon, stack, progress, patience=patience, since=since, is_proven=is_proven)
    try:
        return watch.until_answered()
    except QwenstackError as error:
        if error.findings[0].code in {"docker-unreachable", "replaced"}:
            raise
        log = read_log(daemon, watch.stack, since=since)
        # vLLM's server outlives its engine process, so a kill can also show as a failed request.
        if (isinstance(error, EngineDied) or not was_running) and ran_out_of_memory(daemon, watch.stack, since):
            log += OUT_OF_MEMORY
        if isinstance(error, EngineDied) or not was_running:
            stop_stack(daemon, name)
        raise QwenstackError.from_findings(_with_diagnosis(error.findings[0], log, watch.stack.engine)) from None


@contextmanager
def explained() -> Iterator[None]:
    """Turn what Docker said into its cause and fix."""
    try:
        yield
    except APIError as error:
        said = str(error.explanation)
        plain = Finding("error", "Docker refused the request.", "Run `qwenstack doctor`.", said, "docker-refused")
        raise QwenstackError.from_findings(errors_in(diagnose_text(said)) or [plain]) from None
    except QwenstackError as error:
        if error.findings[0].code == "compose-failed" and (
            known := errors_in(diagnose_text(error.findings[0].evidence))
        ):
            raise QwenstackError.from_findings(known) from None
        raise


def _with_diagnosis(failure: Finding, log: str, engine: str) -> list[Finding]:
    """All that `diagnose` would say of the failure: the known causes, or else the root error."""
    found = [finding for finding in diagnose_text(log, engine) if finding.code != failure.code]
    if any(finding.code != UNKNOWN for finding in errors_in(found)):
        return [failure, *(each for each in found if each.severity == "error" or each.code == UNKNOWN)]
    # A cause is only a warning once Docker has restarted the engine and it is ready again.
    clues = [each for each in found if each.severity != "info"]
    end = "\n".join(line[:300] for line in log.splitlines()[-_SHOWN_LINES:])
    return [Finding("error", failure.cause, failure.fix, failure.evidence or end, failure.code), *clues]
