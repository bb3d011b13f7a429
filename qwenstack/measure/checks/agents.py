"""Requests shaped like those of Claude Code and Codex: their APIs, and the roles that chat templates trip over."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from qwenstack.measure.checks.exam import Exam, NotApplicable
from qwenstack.measure.checks.tools import expect_call, function
from qwenstack.measure.client import ServerError
from qwenstack.measure.reply import Json, ToolCall, member

_TOOL = function("read_file", "Read one file.", path="string")
_INSTRUCTIONS = "You are a coding agent. Use the tools."
_TASK = "Read /project/index.txt. It names one other file: read that one too."
_FIRST_ARGUMENTS = {"path": "/project/index.txt"}
_BUDGET = 1536
_ROLE_FIX = (
    "This client sends system or developer messages that older engines and strict chat templates refuse. "
    "Use a newer engine image, or `--set chat_template=FILE`; if you do not use this client, skip the check."
)


@dataclass
class _Turn:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    ended: bool = False


async def claude_code(exam: Exam) -> str:
    path = f"/project/part-{exam.code()}.txt"
    cached = {"cache_control": {"type": "ephemeral"}}
    call = {"type": "tool_use", "id": "toolu_1", "name": _TOOL["name"], "input": _FIRST_ARGUMENTS}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": f"Next: {path}"}
    body = {
        "max_tokens": _BUDGET,
        "system": [{"type": "text", "text": _INSTRUCTIONS} | cached],
        "tools": [{"name": _TOOL["name"], "description": _TOOL["description"], "input_schema": _TOOL["parameters"]}],
        "metadata": {"user_id": "qwenstack"},
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": _TASK}]},
            {"role": "system", "content": "Reminder: read one file at a time."},
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result | cached]},
        ],
    }
    return await _expect_read(exam, "/v1/messages", body, _take_messages_event, path)


def _take_messages_event(turn: _Turn, event: Json) -> None:
    block, delta = member(event, "content_block", dict), member(event, "delta", dict)
    if block.get("type") == "tool_use":
        whole_input = member(block, "input", dict)
        turn.calls.append(ToolCall("", member(block, "name", str), json.dumps(whole_input) if whole_input else ""))
    if turn.calls:
        turn.calls[-1].arguments += member(delta, "partial_json", str)
    turn.text += member(delta, "text", str)
    turn.ended |= event.get("type") == "message_stop"


async def codex(exam: Exam) -> str:
    path = f"/project/part-{exam.code()}.txt"
    call = {"call_id": "call_1", "name": _TOOL["name"], "arguments": json.dumps(_FIRST_ARGUMENTS)}
    body = {
        "max_output_tokens": _BUDGET,
        "instructions": _INSTRUCTIONS,
        "tools": [{"type": "function", "strict": False} | _TOOL],
        "tool_choice": "auto",
        "parallel_tool_calls": False,
        "store": False,
        "input": [
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Never write files."}]},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": _TASK}]},
            {"type": "function_call"} | call,
            {"type": "function_call_output", "call_id": "call_1", "output": f"Next: {path}"},
        ],
    }
    return await _expect_read(exam, "/v1/responses", body, _take_responses_event, path)


def _take_responses_event(turn: _Turn, event: Json) -> None:
    kind, item = member(event, "type", str), member(event, "item", dict)
    if kind == "response.output_item.done" and item.get("type") == "function_call":
        turn.calls.append(ToolCall("", member(item, "name", str), member(item, "arguments", str)))
    if kind == "response.output_text.delta":
        turn.text += member(event, "delta", str)
    turn.ended |= kind in {"response.completed", "response.incomplete"}


async def _expect_read(exam: Exam, route: str, body: Json, take: Callable[[_Turn, Json], None], path: str) -> str:
    exam.need_context(_BUDGET + 512)
    turn = _Turn()
    try:
        await exam.client.stream(route, {"model": exam.client.model, "temperature": 0} | body, lambda e: take(turn, e))
    except ServerError as error:
        if error.status in {404, 405, 501}:
            raise NotApplicable(f"the server has no {route}") from None
        if error.status in {400, 422, 500} and error.diagnosis in {"", "chat-template-role"}:
            refusal = error.findings[0]
            raise ServerError(refusal.cause, _ROLE_FIX, evidence=refusal.evidence, code="client-refused") from None
        raise
    if not turn.ended:
        raise exam.client.cut_off(turn.text)
    expect_call(turn.calls, turn.text, _TOOL["name"], {"path": path})
    return f"{route} took the request and called the right tool"
