"""One chat completion, put together from a stream's chunks or from a plain answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Json = dict[str, Any]
OnText = Callable[[str, bool], None]
"""Called with each piece of text as it arrives, and whether it is reasoning."""

T = TypeVar("T")


def member(parent: object, key: str, kind: type[T]) -> T:
    """`parent[key]`, or the empty value of its kind when absent or null. Raises ValueError for any other shape."""
    if not isinstance(parent, dict):
        raise ValueError(f"there is no object around `{key}`")
    value = parent.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < 1 << 53):
        raise ValueError(f"`{key}` is not a usable {kind.__name__}")
    return value


@dataclass
class ToolCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass(frozen=True)
class TokenChoice:
    token: str
    odds: dict[str, float]
    """The log probabilities of the likeliest tokens at its place."""

    def lead_over(self, other: str) -> float:
        """How much likelier it was than that token, at least."""
        return max(self.odds.values()) - self.odds.get(other, min(self.odds.values())) if self.odds else 0.0


@dataclass
class Reply:
    """Times are `time.perf_counter` seconds. Token counts are the server's own, and 0 when it gave none."""

    sent_at: float
    first_token_at: float = 0.0
    finished_at: float = 0.0
    content: str = ""
    reasoning: str = ""
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    timings: Json = field(default_factory=dict)
    """llama.cpp's own measurements."""
    choices: list[TokenChoice] = field(default_factory=list)
    """One for each token, if the request asked for `logprobs`."""
    _calls: dict[int, ToolCall] = field(default_factory=dict)
    _has_text: bool = False

    @property
    def tool_calls(self) -> list[ToolCall]:
        return list(self._calls.values())

    @property
    def time_to_first_token(self) -> float:
        return self.first_token_at - self.sent_at

    @property
    def latency(self) -> float:
        return self.finished_at - self.sent_at

    @property
    def tokens_per_second(self) -> float | None:
        """Generation speed. The first token comes out of the prompt pass, so it is not counted."""
        seconds = self.finished_at - self.first_token_at
        return (self.completion_tokens - 1) / seconds if seconds > 0 and self.completion_tokens > 1 else None

    def timing(self, key: str) -> float:
        """One of `timings`, or 0 when it is absent or absurd."""
        value = self.timings.get(key)
        return value if isinstance(value, int | float) and 1e-6 < value < 1e12 else 0.0

    def as_message(self) -> Json:
        """The assistant's turn, to send back in the next request."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.content} | ({"tool_calls": calls} if calls else {})

    def add(self, chunk: Json, now: float, on_text: OnText | None = None) -> None:
        """Take in a chunk or a whole answer. Raises ValueError when it has the wrong shape."""
        for choice in member(chunk, "choices", list)[:1]:
            has_text = self._add_message(member(choice, "delta", dict) or member(choice, "message", dict), on_text)
            # Some servers send an empty chunk before they read the prompt. It stands only until text comes.
            if not self._has_text and (has_text or not self.first_token_at):
                self.first_token_at, self._has_text = now, has_text
            for entry in member(member(choice, "logprobs", dict), "content", list):
                listed = (
                    (member(top, "token", str), top.get("logprob")) for top in member(entry, "top_logprobs", list)
                )
                odds = {token: value for token, value in listed if isinstance(value, int | float)}
                self.choices.append(TokenChoice(member(entry, "token", str), odds))
            if reason := member(choice, "finish_reason", str):
                self.finish_reason, self.finished_at = reason, now
        if usage := member(chunk, "usage", dict):
            self.prompt_tokens = member(usage, "prompt_tokens", int)
            self.completion_tokens = member(usage, "completion_tokens", int)
            self.cached_tokens = member(member(usage, "prompt_tokens_details", dict), "cached_tokens", int)
        if timings := member(chunk, "timings", dict):
            self.timings = timings
            self.cached_tokens = self.cached_tokens or member(timings, "cache_n", int)

    def _add_message(self, message: Json, on_text: OnText | None) -> bool:
        reasoning = member(message, "reasoning", str) or member(message, "reasoning_content", str)
        content = member(message, "content", str)
        self.reasoning += reasoning
        self.content += content
        if on_text and reasoning:
            on_text(reasoning, True)
        if on_text and content:
            on_text(content, False)
        calls = member(message, "tool_calls", list)
        for position, part in enumerate(calls):
            function = member(part, "function", dict)
            call = self._calls.setdefault(member(part, "index", int) if "index" in part else position, ToolCall())
            call.id = call.id or member(part, "id", str)
            call.name = call.name or member(function, "name", str)
            call.arguments += member(function, "arguments", str)
        return bool(reasoning or content or calls)
