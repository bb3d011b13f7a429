"""Whether a stack can serve a client, and what to change if not."""

from collections.abc import Iterator, Mapping
from typing import Any

from qwenstack.clients.definition import ASSUMED_CONTEXT, Definition
from qwenstack.clients.target import Target
from qwenstack.engines import engine_named
from qwenstack.engines.advice import worded
from qwenstack.engines.values import version_number
from qwenstack.findings import Finding
from qwenstack.measure.client import Client, ServerError

CANNOT_SERVE = "cannot-serve"

_ASK = {"role": "user", "content": "Hi"}
_TOOL = {"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}
# The smallest requests that have what these clients send, and what servers trip over.
_PROBES: dict[str, tuple[str, dict[str, Any]]] = {
    "tools": (
        "/v1/chat/completions",
        {
            "max_tokens": 1,
            "messages": [_ASK],
            "tools": [{"type": "function", "function": _TOOL}],
            "tool_choice": "auto",
        },
    ),
    "messages": (
        "/v1/messages",
        {"max_tokens": 1, "system": "Be brief.", "messages": [_ASK, {"role": "system", "content": "Be kind."}]},
    ),
    "responses": (
        "/v1/responses",
        {
            "max_output_tokens": 1,
            "instructions": "Be brief.",
            "input": [{"role": "developer", "content": "Be kind."}, _ASK],
        },
    ),
}


def model_for(client: Definition, target: Target) -> str:
    if not client.needs.plain_model_name:
        return target.models[0]
    names = [*target.models, *([target.name] if engine_named(target.engine).answers_to_any_name else [])]
    return next((name for name in names if "/" not in name), names[0])


async def refusals(server: Client, client: Definition) -> dict[str, ServerError]:
    """Sends the client's probes, of one token each, and returns those that failed."""
    failed: dict[str, ServerError] = {}
    for name in client.needs.probes:
        path, body = _PROBES[name]
        try:
            await server.json(path, {"model": server.model} | body)
        except ServerError as error:
            failed[name] = error
            if error.is_fatal:
                break
    return failed


def obstacles(client: Definition, target: Target, failed: Mapping[str, ServerError]) -> Iterator[Finding]:
    needs, title, engine = client.needs, client.title, engine_named(target.engine)
    if target.context is None:
        cause = f"The context of {target.name} is unknown, so the settings say {ASSUMED_CONTEXT}."
        yield Finding("warning", cause, "Run this again once the stack answers.", code="unknown-context")
    elif target.context < needs.context:
        why = "refuses a context below" if needs.refuses_less else "has little room beside its own prompt below"
        yield _obstacle(
            f"{title} {why} {needs.context} tokens, and {target.name} gives a request {target.context}.",
            f"Start the stack with --set context={max(needs.context, 65536)} {engine.advice.whole_context}".rstrip(),
        )
    if "/" in model_for(client, target) and needs.plain_model_name:
        yield _obstacle(
            f"{title} rejects a model name with a slash.", f"Start the stack with --set served_names={target.name}"
        )
    version = target.engine_version
    is_too_old = version is not None and version_number(version) < version_number(needs.versions.get(engine.name, ""))
    if is_too_old:
        yield _obstacle(
            f"{engine.title} {version} is too old for {title}: it refuses that client's system or developer messages.",
            engine.advice.newer_image,
        )
    for name, error in failed.items():
        if name == "tools" or not is_too_old:
            yield _explained(name, error, title, target)


def _explained(probe: str, error: ServerError, title: str, target: Target) -> Finding:
    problem = error.findings[0]
    if error.status in {404, 405, 501}:
        return _obstacle(
            f"The engine is too old for {title}: it has no {_PROBES[probe][0]}.",
            engine_named(target.engine).advice.newer_image,
        )
    if error.status not in {400, 422, 500}:
        return Finding("warning", f"Could not try {title}'s kind of request. {problem.cause}", code="not-probed")
    if probe == "tools":
        cause = f"The stack refuses tool calls, which {title} uses."
        fix = worded("Start it with -- <tool_flags>", target.engine, target.family)
    else:
        cause = f"The stack refuses a system or developer message after the first, which {title} sends."
        fix = "Start it with --set chat_template=FILE, naming a chat template that allows them, or with a newer image."
    return _obstacle(cause, fix, problem.evidence)


def _obstacle(cause: str, fix: str, evidence: str = "") -> Finding:
    return Finding("warning", cause, fix, evidence, CANNOT_SERVE)
