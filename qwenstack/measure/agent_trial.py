"""Sends a server requests in an agent's shape, and finds the client's settings with which it takes them whole."""

import json
from dataclasses import dataclass, field
from itertools import combinations

from qwenstack.agents.conversation import Message, session
from qwenstack.agents.shapes import INSTRUCTING, RequestShape
from qwenstack.agents.wire import ROUTES, request
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.reply import Json, ToolCall, member

TEXT_LOST = "text-lost"
NO_ROUTE = {404, 405, 501}
REFUSED = {400, 422, 500}

_PADDING = " Keep to that rule in each step that you take, from the first to the last."
_PROMPT_COUNTS = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class AgentAnswer:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    prompt_tokens: int = 0
    ended: bool = False


@dataclass(frozen=True)
class AgentOutcome:
    error: ServerError | None = None
    """What happens to the client as it comes."""
    cures: tuple[str, ...] = ()
    """The fewest of its settings that end that."""

    @property
    def failure(self) -> ServerError | None:
        return None if self.cures else self.error


async def try_shape(client: Client, shape: RequestShape) -> AgentOutcome:
    """Each request asks for one token."""
    first = last = await _objection(client, shape)
    for cures in (each for size in range(len(shape.cures)) for each in combinations(shape.cures, size + 1)):
        if last is None or not (last.status in REFUSED or last.findings[0].code == TEXT_LOST):
            break
        if (last := await _objection(client, shape.cured(cures))) is None:
            return AgentOutcome(first, cures)
    return AgentOutcome(last)


async def _objection(client: Client, shape: RequestShape) -> ServerError | None:
    """A message that reaches the model makes the prompt longer when it grows. That shows on any server."""
    messages = session(shape).turns[-1]
    last = max(position for position, message in enumerate(messages) if message["role"] in INSTRUCTING)
    padded = [
        *messages[:last],
        messages[last] | {"content": messages[last]["content"] + _PADDING},
        *messages[last + 1 :],
    ]
    try:
        plain = (await send(client, shape, messages, 1)).prompt_tokens
        if not last or not plain or (await send(client, shape, padded, 1)).prompt_tokens != plain:
            return None
    except ServerError as error:
        return error
    return ServerError(
        f"The chat template silently leaves out later {messages[last]['role']} messages.",
        evidence=f"the prompt has {plain} tokens, however long that message is",
        code=TEXT_LOST,
    )


async def send(client: Client, shape: RequestShape, messages: list[Message], budget: int) -> AgentAnswer:
    turn, take = AgentAnswer(), _TAKERS[shape.api]
    body = {"model": client.model, "temperature": 0} | request(shape, messages, budget)
    await client.stream(ROUTES[shape.api], body, lambda event: take(turn, event), shape.headers)
    return turn


def _count_prompt(turn: AgentAnswer, holder: Json) -> None:
    usage = member(holder, "usage", dict)
    turn.prompt_tokens = sum(member(usage, name, int) for name in _PROMPT_COUNTS) or turn.prompt_tokens


def _take_messages_event(turn: AgentAnswer, event: Json) -> None:
    block, delta = member(event, "content_block", dict), member(event, "delta", dict)
    if block.get("type") == "tool_use":
        whole_input = member(block, "input", dict)
        turn.calls.append(ToolCall("", member(block, "name", str), json.dumps(whole_input) if whole_input else ""))
    if turn.calls:
        turn.calls[-1].arguments += member(delta, "partial_json", str)
    turn.text += member(delta, "text", str)
    _count_prompt(turn, member(event, "message", dict) or event)
    turn.ended |= event.get("type") == "message_stop"


def _take_responses_event(turn: AgentAnswer, event: Json) -> None:
    kind, item = member(event, "type", str), member(event, "item", dict)
    if kind == "response.output_item.done" and item.get("type") == "function_call":
        turn.calls.append(ToolCall("", member(item, "name", str), member(item, "arguments", str)))
    if kind == "response.output_text.delta":
        turn.text += member(event, "delta", str)
    _count_prompt(turn, member(event, "response", dict))
    turn.ended |= kind in {"response.completed", "response.incomplete"}


# Of the chat API only the prompt's length is read here; `Client.chat` reads its answers.
_TAKERS = {"chat": _count_prompt, "messages": _take_messages_event, "responses": _take_responses_event}
