"""Requests shaped like those of Claude Code and Codex: are they taken whole, and answered with the right tool?"""

from qwenstack.agents.conversation import TOOL, session
from qwenstack.agents.shapes import shapes
from qwenstack.agents.wire import ROUTES
from qwenstack.measure.agent_trial import NO_ROUTE, REFUSED, TEXT_LOST, send, try_shape
from qwenstack.measure.checks.exam import Exam, NotApplicable
from qwenstack.measure.checks.tools import expect_call
from qwenstack.measure.client import ServerError

_BUDGET = 1536


async def claude_code(exam: Exam) -> str:
    return await _expect_read(exam, "claude-code")


async def codex(exam: Exam) -> str:
    return await _expect_read(exam, "codex")


async def _expect_read(exam: Exam, client: str) -> str:
    exam.need_context(_BUDGET + 512)
    shape, path = shapes()[client], f"/project/part-{exam.code()}.txt"
    outcome, route = await try_shape(exam.client, shape), ROUTES[shape.api]
    if outcome.failure:
        raise _explained(outcome.failure, client, route)
    cured = shape.cured(outcome.cures)
    turn = await send(exam.client, cured, session(cured, path).turns[1], _BUDGET)
    if not turn.ended:
        raise exam.client.cut_off(turn.text)
    expect_call(turn.calls, turn.text, TOOL["name"], {"path": path})
    needs = f", but only with {shape.settings(outcome.cures)}, which `connect` sets" if outcome.cures else ""
    return f"{route} took the request and called the right tool{needs}"


def _explained(error: ServerError, client: str, route: str) -> Exception:
    if error.status in NO_ROUTE:
        return NotApplicable(f"the server has no {route}")
    problem = error.findings[0]
    if problem.code != TEXT_LOST and not (error.status in REFUSED and error.diagnosis in {"", "chat-template-role"}):
        return error
    fix = (
        "This client sends system or developer messages that older engines and strict chat templates do not take. "
        f"Use a newer engine image, or the template that `qwenstack connect {client} --template FILE` writes. "
        "If you do not use this client, skip the check."
    )
    return ServerError(problem.cause, fix, evidence=problem.evidence, code="client-refused")
