"""Plain and streamed chat, an image, and reasoning kept apart from the answer."""

import re

from qwenstack.measure.checks.exam import PRECISION_FIX, Exam, NotApplicable, WrongAnswer
from qwenstack.measure.images import coloured_square, user_with_images
from qwenstack.measure.prose import no_usage, user
from qwenstack.measure.server import takes_images

_THINK_TAG = re.compile(r"</?think>")
_COLOURS = {"red": (220, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 220)}
_PARSER_FIX = "Turn the reasoning parser on: <reasoning_flags>."


async def plain(exam: Exam) -> str:
    return await _capital(exam, "France", "Paris", stream=False)


async def streamed(exam: Exam) -> str:
    return await _capital(exam, "Italy", "Rome", stream=True)


async def _capital(exam: Exam, country: str, capital: str, *, stream: bool) -> str:
    reply = await exam.ask([user(f"What is the capital of {country}?")], 48, stream=stream)
    if capital.lower() not in reply.content.lower():
        raise WrongAnswer(f"Asked for the capital of {country}, the model did not say {capital}.", reply.content)
    if not (reply.prompt_tokens and reply.completion_tokens):
        raise no_usage(exam.client)
    return f"right answer, {reply.completion_tokens} tokens"


async def reasoning(exam: Exam) -> str:
    """With the server's own thinking setting, through both of its parsers: the streaming one and the plain one."""
    exam.need_context(1024)
    first, second = exam.rng.randrange(11, 50), exam.rng.randrange(11, 50)
    question = [user(f"What is {first} + {second}? Answer with the number only.")]
    for stream in (True, False):
        reply = await exam.ask(question, 768, think=True, stream=stream)
        if tag := _THINK_TAG.search(reply.content):
            seen = reply.content[max(0, tag.start() - 150) :]
            raise WrongAnswer("The model's reasoning is mixed into its answer.", seen, _PARSER_FIX, "reasoning-leak")
        if reply.finish_reason == "length":
            cause = f"A sum of two numbers was still unanswered after {reply.completion_tokens} tokens."
            raise WrongAnswer(
                cause, reply.content or reply.reasoning, PRECISION_FIX if reply.reasoning else _PARSER_FIX
            )
        if not reply.reasoning and stream:
            raise NotApplicable("the model did not reason")
        if str(first + second) not in reply.content:
            raise WrongAnswer(
                f"After reasoning, the answer to {first} + {second} is not {first + second}.", reply.content
            )
    return "reasoning and answer come apart, streamed and plain"


async def image(exam: Exam) -> str:
    """Sends one as large as a screenshot, since a server that has started can still run out of memory there."""
    exam.need_context(2048)
    if not await takes_images(exam.client):
        raise NotApplicable("the server takes no images")
    name, colour = exam.rng.choice(list(_COLOURS.items()))
    question = user_with_images("What colour is this image? Answer in one word.", [coloured_square(colour, 1024)])
    reply = await exam.ask([question], 24)
    if name not in reply.content.lower():
        fix = "Check that `projector` belongs to this model, or --set vision=false."
        raise WrongAnswer(f"Shown a {name} image, the model did not say {name}.", reply.content, fix)
    return f"right colour, in a prompt of {reply.prompt_tokens} tokens"
