"""A coding agent's session: every turn sends all that went before, and one more file."""

import json
import random
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from qwenstack.errors import InputError
from qwenstack.facts.sessions import Turn
from qwenstack.measure.checks.tools import function
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.prose import Ruler, no_usage, system, user
from qwenstack.measure.reply import Json, Reply, ToolCall
from qwenstack.plain import parse_json

SHORTEST_SESSION = 2048
TOOLS = {
    tool["name"]: tool
    for tool in (
        function("read_file", "Read one file.", path="string"),
        function("write_file", "Replace one file.", path="string", text="string"),
        function("run_command", "Run a shell command.", command="string"),
    )
}
_INSTRUCTIONS = "You are a coding agent. Say in two sentences what each file is about, then read the next one."
# Many templates drop the earlier reasoning when the user speaks again, which changes text that is already cached.
_TURNS_BETWEEN_REMARKS = 4
# What a turn adds beside the answer and the file: the call, a remark and the template's markup.
_TURN_OVERHEAD = 160
_SHORTEST_FILE = 16
_FEWEST_TIMED_TOKENS = 8


def need_room(context: int | None, option: str) -> None:
    if context and context < SHORTEST_SESSION:
        cause = f"{option} needs a context of {SHORTEST_SESSION}, and the server has {context}."
        raise InputError(cause, "Start the server with a longer one: --set context=TOKENS")


def is_well_formed(call: ToolCall) -> bool:
    """Whether an agent could run it. It need not be the call that was asked for."""
    arguments = parse_json(call.arguments)
    if call.name not in TOOLS or not isinstance(arguments, dict):
        return False
    return all(isinstance(arguments.get(name), str) for name in TOOLS[call.name]["parameters"]["required"])


@dataclass(frozen=True)
class Conversation:
    """It grows in even steps, until its last prompt and an answer of `budget` tokens nearly take `depth`."""

    client: Client
    rng: random.Random
    depth: int
    turns: int
    budget: int
    fields: dict[str, Any] = field(default_factory=dict)
    """What else goes into each request."""
    concurrency: int = 1

    async def replay(self) -> AsyncIterator[tuple[Turn, Reply]]:
        ruler = await Ruler.of(self.client)
        tools = [{"type": "function", "function": tool} for tool in TOOLS.values()]
        messages = [
            system(f"Session {self.rng.randrange(10**8, 10**9)}. {_INSTRUCTIONS}"),
            user(f"Go through my notes. Start with {_path(1)}."),
        ]
        for number in range(1, self.turns + 1):
            reply = await self.client.chat(messages, tools=tools, max_tokens=self.budget, **self.fields)
            if not reply.prompt_tokens:
                raise no_usage(self.client)
            yield self._measured(number, reply), reply
            free = int((self.depth - self.budget - reply.prompt_tokens) * (1 - ruler.margin))
            taken = reply.completion_tokens + _TURN_OVERHEAD
            if number == self.turns or free < taken + _SHORTEST_FILE:
                return
            text = await _filled(ruler, self.rng, max(free // (self.turns - number) - taken, _SHORTEST_FILE))
            messages += _exchange(reply, number, "\n".join([" ".join(text), f"The next file is {_path(number + 1)}."]))

    def _measured(self, number: int, reply: Reply) -> Turn:
        return Turn(
            number=number,
            concurrency=self.concurrency,
            prompt_tokens=reply.prompt_tokens,
            cached_tokens=min(reply.cached_tokens, reply.prompt_tokens),
            completion_tokens=reply.completion_tokens,
            wait=reply.time_to_first_token,
            generation_speed=reply.tokens_per_second if reply.completion_tokens >= _FEWEST_TIMED_TOKENS else None,
        )


async def _filled(ruler: Ruler, rng: random.Random, tokens: int) -> list[str]:
    try:
        return await ruler.fill(rng, tokens)
    except ServerError:
        await ruler.client.json("/v1/models")  # a server that has died or hangs should be reported as such
        raise


def _path(number: int) -> str:
    return f"notes/part-{number}.txt"


def _exchange(reply: Reply, number: int, result: str) -> list[Json]:
    """The model's own turn goes back, as a client sends it. Where it made no usable call, the expected one does."""
    scripted = ToolCall("", "read_file", json.dumps({"path": _path(number)}))
    call = next(filter(is_well_formed, reply.tool_calls), scripted)
    call_id = call.id or f"call_{number}"
    turn = {
        "role": "assistant",
        "content": reply.content,
        "tool_calls": [
            {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        ],
    }
    thought = dict.fromkeys(("reasoning", "reasoning_content"), reply.reasoning) if reply.reasoning else {}
    remark = [] if number % _TURNS_BETWEEN_REMARKS else [user("Good. Carry on in the same way.")]
    return [turn | thought, {"role": "tool", "tool_call_id": call_id, "content": result}, *remark]
