"""How each model of a stack with several is. Its /health is the router's own, and says yes whatever they do."""

from dataclasses import replace
from functools import cache, partial

from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.engines import engine_named
from qwenstack.engines.activity import ModelState
from qwenstack.findings import Finding, errors_in
from qwenstack.runtime.answers import described
from qwenstack.runtime.daemon import Daemon
from qwenstack.runtime.endpoint import Endpoint, open_endpoint
from qwenstack.runtime.logs import stream_log
from qwenstack.runtime.stacks import Stack


def model_states(daemon: Daemon, stack: Stack, endpoint: Endpoint) -> dict[str, ModelState]:
    """In the recipe's order. This loads no model, and wakes none."""
    log = cache(lambda: "".join(stream_log(daemon, stack, since=stack.started_at)))
    states = engine_named(stack.engine).router.model_states(partial(described, endpoint), log)
    return {name: states[name] for name in stack.models if name in states}


def load_failures(daemon: Daemon, stack: Stack) -> list[Finding]:
    """Each from its own lines. In the whole log, the next model that loads would look like a recovery."""
    with open_endpoint(daemon, stack) as endpoint:
        failed = [name for name, state in model_states(daemon, stack, endpoint).items() if state == "failed"]
    log = "".join(stream_log(daemon, stack, since=stack.started_at)) if failed else ""
    silent = Finding("error", "It ended without giving a reason.", f"qwenstack logs {stack.name}", code="model-failed")
    return [
        replace(found, cause=f"Model {name}: {found.cause}")
        for name in failed
        for found in errors_in(diagnose_text(engine_named(stack.engine).router.model_log(name, log), stack.engine))
        or [silent]
    ]


def is_asleep(daemon: Daemon, stack: Stack) -> bool:
    if not (stack.is_running and stack.container_port):
        return False
    with open_endpoint(daemon, stack) as endpoint:
        if stack.models:
            return overall(stack.name, model_states(daemon, stack, endpoint))[0] == "asleep"
        return engine_named(stack.engine).vitals.is_asleep(partial(described, endpoint))


def overall(name: str, states: dict[str, ModelState]) -> tuple[str, str]:
    """The stack's state and its detail, for `status`."""
    if failed := [model for model, state in states.items() if state == "failed"]:
        return "degraded", f"{' and '.join(failed)} failed to load: qwenstack diagnose {name}"
    if states and set(states.values()) <= {"asleep", "unloaded"}:
        return "asleep", "The next request loads its model."
    return "ready", ""
