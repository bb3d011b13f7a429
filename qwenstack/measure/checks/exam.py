"""What every check shares: the server under test, a way to ask it, and the two ways to end without a pass."""

import random
from dataclasses import dataclass
from typing import Any

from qwenstack.errors import QwenstackError
from qwenstack.measure.client import Client, excerpt
from qwenstack.measure.reply import Json, Reply

PRECISION_FIX = "Take a larger quant or model, use a more exact KV cache (<exact_cache>), or turn any speculation off."
_REASONING_BUDGET = 8192


class WrongAnswer(QwenstackError):
    def __init__(self, cause: str, seen: str, fix: str = PRECISION_FIX, code: str = "wrong-answer") -> None:
        super().__init__(cause, fix, evidence=excerpt(seen) or "(an empty answer)", code=code)


class NotApplicable(Exception):
    """The server does not offer what the check is about."""


@dataclass(frozen=True)
class Exam:
    client: Client
    context: int | None
    rng: random.Random
    recall_tokens: int
    rounds: int

    def need_context(self, tokens: int) -> None:
        if self.context and self.context < tokens:
            raise NotApplicable(f"needs a context of {tokens}; the server has {self.context}")

    async def ask(self, messages: list[Json], budget: int, *, think: bool = False, **fields: Any) -> Reply:
        """A greedy answer of at most `budget` tokens. A model that spends them on reasoning is given more."""
        fields["temperature"] = 0
        if not think:
            fields["chat_template_kwargs"] = {"enable_thinking": False}
        reply = await self.client.chat(messages, max_tokens=budget, **fields)
        room = min(_REASONING_BUDGET, self.context - reply.prompt_tokens) if self.context else _REASONING_BUDGET
        if reply.finish_reason == "length" and reply.reasoning and room > budget:
            return await self.client.chat(messages, max_tokens=room, **fields)
        return reply

    def code(self) -> str:
        return str(self.rng.randrange(100_000, 1_000_000))
