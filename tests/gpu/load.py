"""Requests for a server that holds a shape. They are made of token numbers, so their length is exact."""

import random
from dataclasses import dataclass

import requests

from tests.gpu.shapes import ROUTINGS

KEY = "gpu-tests-0123456789abcdef"
PROMPT_TOKENS = 8192
_GENERATED_TOKENS = 192


@dataclass(frozen=True)
class Server:
    url: str
    """Without `/v1`."""
    model: str

    def complete(self, prompt_tokens: int, generate: int, routing: str = "skewed", **fields: object) -> dict:
        prompt = random.Random(f"{prompt_tokens} {generate}").choices(ROUTINGS[routing], k=prompt_tokens)
        body = {"model": self.model, "prompt": prompt, "max_tokens": generate, "ignore_eos": True, "seed": 0, **fields}
        headers = {"Authorization": f"Bearer {KEY}"}
        reply = requests.post(f"{self.url}/v1/completions", json=body, headers=headers, timeout=3000)
        assert reply.ok, reply.text[:1000]
        return reply.json()

    def fill(self, context: int) -> int:
        """Reads a prompt of nearly the whole context, and generates after it. Returns the tokens then held."""
        return self.complete(context - 64, 16)["usage"]["total_tokens"]

    def prompt_speed(self) -> float:
        """Tokens a second by llama.cpp's own clock, after a first prompt that loads the kernels."""
        self.complete(512, 1, cache_prompt=False)
        return self.complete(PROMPT_TOKENS, 1, cache_prompt=False)["timings"]["prompt_per_second"]

    def decoding_speed(self, routing: str) -> float:
        """The same, with one sampling for every server."""
        sampling = {"temperature": 1, "top_k": 20, "top_p": 1, "min_p": 0, "presence_penalty": 0}
        sampling["logit_bias"] = [[token, 50] for token in ROUTINGS[routing]]
        if routing == "skewed":  # an expert cache must first learn the favourites
            self.complete(16, _GENERATED_TOKENS, routing, **sampling)
        return self.complete(8, _GENERATED_TOKENS, routing, **sampling)["timings"]["predicted_per_second"]
