"""Markers spread from the first line of a long prompt to its last must all come back."""

import re

from qwenstack.measure.checks.exam import PRECISION_FIX, Exam, WrongAnswer
from qwenstack.measure.prose import Ruler, prompt_tokens, user

SHORTEST = 512
_VAULTS = ("amber", "cobalt", "ivory", "jade", "maroon", "scarlet", "violet")
_BUDGET = 160
# Joining the pieces, or a template that differs with thinking off, can add a few tokens.
_SLACK = 32
_QUESTION = "\n\nList the code of every vault named above, one a line, as `vault: code`. Write nothing else."


async def recall(exam: Exam) -> str:
    """Prompt and answer together take `exam.recall_tokens`."""
    exam.need_context(SHORTEST)
    ruler = await Ruler.of(exam.client)
    codes = {vault: exam.code() for vault in exam.rng.sample(_VAULTS, len(_VAULTS))}
    markers = [f"The code of the {vault} vault is {code}." for vault, code in codes.items()]
    fixed = await prompt_tokens(exam.client, [user(" ".join(markers) + _QUESTION)])
    room = int((exam.recall_tokens - _BUDGET - _SLACK - fixed) * (1 - ruler.margin))
    text = await ruler.fill(exam.rng, room)
    filler = len(text)
    for position, marker in reversed(list(enumerate(markers))):
        text.insert(max(0, filler - 1) * position // (len(markers) - 1), marker)

    reply = await exam.ask([user(" ".join(text) + _QUESTION)], _BUDGET)
    sent = fixed + room
    if 0 < reply.prompt_tokens < sent * (1 - 2 * ruler.margin) - _SLACK:
        raise WrongAnswer(
            f"The server silently truncated the prompt: it read {reply.prompt_tokens} of about {sent} tokens.",
            reply.content,
            "Raise the server's context, and turn its prompt truncation or context shift off.",
            "prompt-truncated",
        )
    missed = [
        f"{vault} ({code}, at {100 * position // (len(codes) - 1)}%)"
        for position, (vault, code) in enumerate(codes.items())
        if not re.search(rf"{vault}\D{{0,40}}{code}(?!\d)", reply.content, re.IGNORECASE)
    ]
    if missed:
        raise WrongAnswer(
            f"In a prompt of {reply.prompt_tokens or sent} tokens the model missed {', '.join(missed)}.",
            reply.content,
            f"{PRECISION_FIX} If only the early markers are lost, the server may be cutting the prompt.",
        )
    return f"{len(codes)} markers in a prompt of {reply.prompt_tokens or sent} tokens"
