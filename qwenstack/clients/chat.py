"""`chat`: a conversation with an endpoint, one turn at a time."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from qwenstack.errors import InputError
from qwenstack.facts.families import Family
from qwenstack.findings import Finding
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.images import image_from_file, user_with_images
from qwenstack.measure.reply import Json, OnText, Reply
from qwenstack.measure.server import identify, takes_images
from qwenstack.measure.target import with_client
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.schema import STACK_NAME
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.endpoint import Endpoint
from qwenstack.runtime.stacks import stack_names
from qwenstack.textfile import read_text

_MOST_PIPED_BYTES = 8 << 20


class Chat:
    def __init__(
        self,
        endpoint: Endpoint,
        *,
        system: str | None,
        max_tokens: int | None,
        timeout: float,
        no_think: bool = False,
        effort: str | None = None,
        images: Sequence[str] = (),
    ) -> None:
        if effort and no_think:
            raise InputError("--effort and --no-think do not go together.", "Leave one of them out.")
        if endpoint.task != "chat":
            cause = f"{endpoint.model} is a model to {endpoint.task} with, and cannot chat."
            raise InputError(cause, "Name a stack with a chat model. `qwenstack check` tries this one.")
        self._no_think, self._effort = no_think, effort and effort.lower()
        self._endpoint = endpoint
        self._timeout = timeout
        self._fields: dict[str, Any] = {"max_tokens": max_tokens} if max_tokens else {}
        self._opening: list[Json] = [{"role": "system", "content": system}] if system else []
        self._turns: list[Json] = []
        self._images = [image_from_file(name) for name in images]
        """They go with the first question."""

    def ask(self, text: str, on_text: OnText | None = None) -> Reply:
        """A turn that fails or is interrupted is forgotten, so that it can be asked again."""
        question = user_with_images(text, self._images)

        async def send(client: Client) -> Reply:
            if not client.model or self._effort or self._no_think:
                await identify(client)
            if self._images and not await takes_images(client):
                fix = "If its model can see: qwenstack up STACK --set vision=true"
                raise InputError(f"{client.model} takes no images on this server.", fix, code="no-vision")
            fields = self._fields | self._thinking_fields(client.family)
            try:
                return await client.chat([*self._opening, *self._turns, question], on_text=on_text, **fields)
            except ServerError as error:
                await self._explain(error, client)
                raise

        reply, model = with_client(self._endpoint, self._timeout, send)
        self._endpoint = replace(self._endpoint, model=model)
        self._turns += [question, reply.as_message()]
        self._images = []
        return reply

    def _thinking_fields(self, family: Family) -> dict[str, Any]:
        if self._no_think:  # the sampling that suits thinking does not suit a direct answer
            sampling = family.preset("non-thinking") if family.names else {}
            return {"chat_template_kwargs": {"enable_thinking": False}, **sampling}
        if not self._effort:
            return {}
        if fault := family.effort_fault(self._effort):
            raise InputError(*fault, code="no-such-effort")
        return {"chat_template_kwargs": {"reasoning_effort": self._effort}}

    async def _explain(self, error: ServerError, client: Client) -> None:
        if error.diagnosis == "context-exceeded":
            if self._turns:
                error.findings.append(Finding("info", "The earlier turns count too. /clear forgets them."))
        elif error.status in {400, 404} and client.model in error.findings[0].evidence:
            with suppress(ServerError):
                await identify(client, was_refused=True)  # raises with the names that the server has

    def clear(self) -> None:
        self._turns = []


def read_question(
    stack: str | None, text: str | None, message: str | None, url: str | None
) -> tuple[str | None, str | None]:
    """Find the stack and the question in `chat`'s arguments and standard input. No question means a conversation."""
    if message is not None and text is not None:
        raise InputError("There are two questions.", "Put the whole question in quotes, and give it once.")
    if message is None:
        piped = None if sys.stdin.isatty() else read_text("-", _MOST_PIPED_BYTES)
        if stack is not None and text is None and _is_question(stack, url, has_input=bool(piped)):
            stack, text = None, stack
        message = piped if text is None else f"{text}\n\n{piped or ''}"
    if message is None:
        return stack, None
    if not message.strip():
        fix = "Pipe a question in, give one in quotes, or run this in a terminal."
        raise InputError("There is nothing to ask.", fix)
    return stack, message.strip()


def _is_question(word: str, url: str | None, *, has_input: bool) -> bool:
    """A lone argument is a stack if it names one, or is so like a name that it was surely meant as one."""
    if re.fullmatch(r"\w+://\S+|\S+\.ya?ml", word, re.IGNORECASE):
        return False
    if url is None and word.lower().endswith((".yml", ".yaml")) and os.access(word, os.F_OK):
        return False
    if not re.fullmatch(STACK_NAME, name := word.lower()):
        return True
    if has_input or name in named_recipes():
        return False
    return url is not None or not get_close_matches(name, stack_names(connect()), cutoff=0.7)
