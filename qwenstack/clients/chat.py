"""`chat`: a conversation with an endpoint, one turn at a time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from qwenstack.findings import Finding
from qwenstack.measure.client import Client, ServerError
from qwenstack.measure.reply import Json, OnText, Reply
from qwenstack.measure.server import identify
from qwenstack.measure.target import with_client
from qwenstack.runtime.endpoint import Endpoint


class Chat:
    def __init__(self, endpoint: Endpoint, *, system: str | None, max_tokens: int | None, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._fields: dict[str, Any] = {"max_tokens": max_tokens} if max_tokens else {}
        self._opening: list[Json] = [{"role": "system", "content": system}] if system else []
        self._turns: list[Json] = []

    def ask(self, text: str, on_text: OnText | None = None) -> Reply:
        """A turn that fails or is interrupted is forgotten, so that it can be asked again."""
        question = {"role": "user", "content": text}

        async def send(client: Client) -> Reply:
            if not client.model:
                await identify(client)
            try:
                return await client.chat([*self._opening, *self._turns, question], on_text=on_text, **self._fields)
            except ServerError as error:
                await self._explain(error, client)
                raise

        reply, model = with_client(self._endpoint, self._timeout, send)
        self._endpoint = replace(self._endpoint, model=model)
        self._turns += [question, reply.as_message()]
        return reply

    async def _explain(self, error: ServerError, client: Client) -> None:
        if error.diagnosis == "context-exceeded":
            if self._turns:
                error.findings.append(Finding("info", "The earlier turns count too. /clear forgets them."))
        elif error.status in {400, 404} and client.model in error.findings[0].evidence:
            with suppress(ServerError):
                await identify(client, was_refused=True)  # raises with the names that the server has

    def clear(self) -> None:
        self._turns = []
