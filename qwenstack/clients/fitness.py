"""Whether a stack can serve a client, and what to change if not."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from qwenstack.agents.faults import REWRITES
from qwenstack.agents.review import Review, repair_advice
from qwenstack.agents.shapes import RequestShape, shapes
from qwenstack.agents.wire import ROUTES
from qwenstack.clients.definition import ASSUMED_CONTEXT, Definition
from qwenstack.clients.target import ServedStack
from qwenstack.engines import engine_named
from qwenstack.engines.advice import worded
from qwenstack.engines.values import version_number
from qwenstack.findings import Finding
from qwenstack.measure.agent_trial import NO_ROUTE, REFUSED, TEXT_LOST, AgentOutcome, try_shape
from qwenstack.measure.client import Client, ServerError

CANNOT_SERVE = "cannot-serve"
_TOOLS = "tools"


def model_for(client: Definition, target: ServedStack) -> str:
    if not client.needs.plain_model_name:
        return target.models[0]
    takes_any = (
        target.engine and target.is_stack and not target.served and engine_named(target.engine).answers_to_any_name
    )
    names = [*target.models, *([target.name] if takes_any else [])]
    return next((name for name in names if "/" not in name), names[0])


def shape_of(client: Definition) -> dict[str, RequestShape]:
    """By its name. Empty for a client whose requests are its user's."""
    return {name: shapes()[name]} if (name := client.needs.shape) else {}


async def outcomes_of(server: Client, client: Definition) -> dict[str, AgentOutcome]:
    """By shape. Plain tool use is tried first, which tells a server without tools from one that dislikes the client."""
    outcomes = {}
    for name, shape in shape_of(client).items():
        for each in dict.fromkeys([_TOOLS, name] if shape.tool_types else [name]):
            outcomes[each] = await try_shape(server, shapes()[each])
            if (failure := outcomes[each].failure) and (failure.is_fatal or failure.status in REFUSED):
                break
    return outcomes


def cures_for(client: Definition, outcomes: Mapping[str, AgentOutcome], review: Review) -> set[str]:
    free = {name for shape in shape_of(client).values() for name, cure in shape.cures.items() if cure.always}
    tried = {name for outcome in outcomes.values() for name in outcome.cures}
    return free | tried | {flaw.cure for flaw in review.flaws if flaw.cure}


def obstacles(
    client: Definition, target: ServedStack, outcomes: Mapping[str, AgentOutcome], review: Review
) -> Iterator[Finding]:
    yield from _unmet_needs(client, target)
    tried = outcomes.get(client.needs.shape or "")
    is_too_old = _is_too_old(client, target) and (tried is None or tried.failure is not None)
    if is_too_old and target.engine:
        yield _obstacle(
            f"{engine_named(target.engine).title} {target.engine_version} is too old for {client.title}: "
            "it refuses that client's system or developer messages.",
            f"{_worded('<newer_image>', target)} It takes {client.needs.versions[target.engine]} or later.",
        )
    yield from review.remarks
    for flaw in review.flaws:
        finding = flaw.finding(client.title)
        if flaw.cure:
            yield _cured(finding, shapes()[flaw.client].settings([flaw.cure]))
        else:
            yield finding if finding.code == REWRITES else replace(finding, code=CANNOT_SERVE)
    # The template says more exactly what is wrong than the server's answer does.
    explained = {flaw.cure for flaw in review.flaws if flaw.fault.code != REWRITES}
    for name, outcome in outcomes.items():
        if outcome.error and outcome.cures and not explained.issuperset(outcome.cures):
            yield _cured(outcome.error.findings[0], shapes()[name].settings(outcome.cures))
        elif (failure := outcome.failure) and (name == _TOOLS or not is_too_old):
            is_about_template = failure.findings[0].code == TEXT_LOST or failure.diagnosis.startswith("chat-template")
            if not (is_about_template and "" in explained):
                yield _explained(name, failure, client.title, target)


def _unmet_needs(client: Definition, target: ServedStack) -> Iterator[Finding]:
    needs, title = client.needs, client.title
    if target.context is None:
        cause = f"The context of {target.name} is unknown, so the settings say {ASSUMED_CONTEXT}."
        yield Finding("warning", cause, "Run this again once the stack answers.", code="unknown-context")
    elif target.context < needs.context:
        why = "refuses a context below" if needs.refuses_less else "has little room beside its own prompt below"
        yield _obstacle(
            f"{title} {why} {needs.context} tokens, and {target.name} gives a request {target.context}.",
            _worded(f"Start the stack with --set context={max(needs.context, 65536)} <whole_context>", target).rstrip(),
        )
    if "/" in model_for(client, target) and needs.plain_model_name:
        yield _obstacle(
            f"{title} rejects a model name with a slash.", f"Start the stack with --set served_names={target.name}"
        )


def _is_too_old(client: Definition, target: ServedStack) -> bool:
    oldest = client.needs.versions.get(target.engine or "", "")
    return target.engine_version is not None and version_number(target.engine_version) < version_number(oldest)


def _cured(problem: Finding, settings: str) -> Finding:
    cause = f"These settings hold {settings}, which avoids this: {problem.cause}"
    return Finding("info", cause, evidence=problem.evidence, code="cured")


def _explained(shape: str, error: ServerError, title: str, target: ServedStack) -> Finding:
    problem = error.findings[0]
    if error.status in NO_ROUTE:
        cause = f"The engine is too old for {title}: it has no {ROUTES[shapes()[shape].api]}."
        return _obstacle(cause, _worded("<newer_image>", target))
    if problem.code == TEXT_LOST or error.diagnosis == "chat-template-role":
        deed = "silently drops" if problem.code == TEXT_LOST else "refuses"
        cause = f"The stack {deed} a system or developer message after the first, which {title} sends."
        return _obstacle(cause, repair_advice(target.name if target.is_stack else "STACK"), problem.evidence)
    if error.status not in REFUSED:
        return Finding("warning", f"Could not try {title}'s kind of request. {problem.cause}", code="not-probed")
    if error.diagnosis:
        return _obstacle(f"The stack refuses {title}'s kind of request. {problem.cause}", problem.fix, problem.evidence)
    if shape == _TOOLS:
        cause, fix = f"The stack refuses tool calls, which {title} uses.", "Start it with -- <tool_flags>"
    else:
        cause, fix = f"The stack refuses {title}'s kind of request.", "<newer_image>"
    return _obstacle(cause, _worded(fix, target), problem.evidence)


def _worded(fix: str, target: ServedStack) -> str:
    return worded(fix, target.engine, target.family)


def _obstacle(cause: str, fix: str, evidence: str = "") -> Finding:
    return Finding("warning", cause, fix, evidence, CANNOT_SERVE)
