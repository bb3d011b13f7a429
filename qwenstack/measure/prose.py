"""Filler text of a wanted length, as the server counts tokens."""

import random
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.reply import Json
from qwenstack.measure.server import optional

# Common words, so that every tokenizer takes about one token for each and an estimate stays close.
_SENTENCE = (
    ("The", "One", "Another", "That", "Each"),
    ("old", "young", "quiet", "busy", "careful", "local", "tired", "friendly", "patient", "famous"),
    ("farmer", "teacher", "driver", "doctor", "student", "pilot", "writer", "guard", "cook", "artist", "judge"),
    ("found", "moved", "painted", "opened", "cleaned", "carried", "watched", "measured", "covered", "sold"),
    ("a", "the"),
    ("small", "heavy", "green", "broken", "narrow", "wooden", "bright", "plain", "round", "strange"),
    ("table", "window", "boat", "basket", "clock", "wheel", "letter", "bottle", "chair", "lamp", "box"),
    ("near the", "behind the", "inside the", "outside the", "below the"),
    ("station", "market", "bridge", "school", "garden", "harbor", "museum", "farm", "tower", "library"),
    ("today.", "yesterday.", "again.", "twice.", "slowly.", "alone.", "early.", "quickly."),
)
_SAMPLE_SENTENCES = 20


def sentences(rng: random.Random, count: int) -> list[str]:
    return [" ".join(rng.choice(words) for words in _SENTENCE) for _ in range(count)]


def rewrite_request(text: list[str]) -> str:
    """Asks for a text again with a small change, as an agent does when it edits a file."""
    return "Copy this text word for word, but write `ship` for `boat`:\n\n" + " ".join(text)


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def system(text: str) -> Json:
    return {"role": "system", "content": text}


@dataclass(frozen=True)
class Ruler:
    """Counts with the server's tokenizer. Without one it estimates from the usage that a sample prompt gets."""

    client: Client
    tokens_per_word: float | None
    """None when the server has a tokenizer."""

    @classmethod
    async def of(cls, client: Client) -> Self:
        if await _tokenize(client, "Hello"):
            return cls(client, None)
        sample = " ".join(sentences(random.Random(0), _SAMPLE_SENTENCES))
        extra = await prompt_tokens(client, [user(f"Hello {sample}")]) - await prompt_tokens(client, [user("Hello")])
        if extra <= 0:
            raise client.garbage("/v1/chat/completions", "its usage does not grow with the prompt", "")
        return cls(client, extra / len(sample.split()))

    @property
    def margin(self) -> float:
        """The share by which a count may be off."""
        return 0.03 if self.tokens_per_word else 0.0

    async def count(self, text: str) -> int:
        if self.tokens_per_word:
            return round(len(text.split()) * self.tokens_per_word)
        if count := await _tokenize(self.client, text):
            return count
        raise self.client.garbage("/tokenize", "it counted a short text but not this one", "")

    async def fill(self, rng: random.Random, tokens: int) -> list[str]:
        """Sentences that take `tokens` tokens or a few less when joined by spaces. The last one may be cut short."""
        if tokens <= 0:
            return []
        pool = sentences(rng, tokens // len(_SENTENCE) + 1)
        words = " ".join(pool).split()
        length = min(tokens, len(words))
        for _ in range(6):
            counted = max(1, await self.count(" ".join(words[:length])))
            if tokens - 1 <= counted <= tokens:
                break
            length = max(1, min(len(words), length * tokens // counted))
        ends = list(accumulate(len(sentence.split()) for sentence in pool))
        whole = sum(end <= length for end in ends)
        rest = words[ends[whole - 1] if whole else 0 : length]
        return pool[:whole] + ([" ".join(rest)] if rest else [])


async def prompt_tokens(client: Client, messages: list[Json]) -> int:
    """The length of a short conversation, with its chat template."""
    if count := (await client.chat(messages, stream=False, max_tokens=1, temperature=0)).prompt_tokens:
        return count
    raise no_usage(client)


def no_usage(client: Client) -> ServerError:
    return ServerError(
        f"{client.url} reports no token usage, so tokens cannot be counted.",
        "Use a server that sends `usage` and honours `stream_options.include_usage`.",
        code="no-usage",
    )


async def _tokenize(client: Client, text: str) -> int:
    # llama.cpp reads `content` and vLLM reads `prompt`; each ignores the other's.
    body = {"model": client.model, "content": text, "prompt": text, "add_special_tokens": False}
    tokens = (await optional(client, "/tokenize", body)).get("tokens")
    return len(tokens) if isinstance(tokens, list) else 0
