"""A small streaming client for OpenAI-compatible servers. Every way in which a server can fail is a ServerError."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import aiohttp

from qwenstack.diagnosis.rulebook import SHARED
from qwenstack.diagnosis.scan import diagnose_text
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.families import family_of
from qwenstack.findings import errors_in
from qwenstack.measure.address import proxy_for, root_url
from qwenstack.measure.reply import Json, OnText, Reply
from qwenstack.measure.sse import EventParser
from qwenstack.plain import parse_json
from qwenstack.redaction import API_KEY_VARIABLE, MASK, printable, redact

DEFAULT_TIMEOUT = 120.0
FATAL_CODES = {"server-away", "server-timeout", "server-key"}
MAX_BODY_BYTES = 16 << 20
MAX_STREAM_BYTES = 128 << 20

# A GET needs no inference, so a server that keeps one waiting is stuck.
_GET_TIMEOUT = 15.0
# A server is silent while it reads a prompt, so each this many bytes of request earn it one more time-out.
_BYTES_PER_TIMEOUT = 32 * 1024
_SEE_LOG = "Look at the server's log; for a stack, `qwenstack diagnose` reads it."
_IS_IT_RIGHT = "Check that the URL is that of an OpenAI-compatible server."


class ServerError(QwenstackError):
    """`status` is the HTTP status, or 0 when the failure was not a refusal."""

    status = 0
    diagnosis = ""
    """The code of the rule that knows what the server said, if one does."""

    @property
    def is_fatal(self) -> bool:
        """No other request would fare better."""
        return self.findings[0].code in FATAL_CODES


class Client:
    """Use it with `async with`. `timeout` is the seconds that the server may stay silent on a short request."""

    def __init__(self, url: str, model: str = "", api_key: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.url = root_url(url)
        self.model = model
        self.engine: str | None = None
        self.family = family_of(model)
        self.model_root = ""
        """This, the family and the engine are the server's own word, once `identify` has asked."""
        self.task = "chat"
        """A stack tells its task. A bare URL is taken to chat."""
        self.is_routed = False
        """Whether the server is a router, which must be told the model in every request."""
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{API_KEY_VARIABLE} holds characters that no HTTP header can carry.", "Set it again.")
        self._timeout = timeout
        self._proxy = proxy_for(self.url)
        self._in_flight = 0

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # A kept connection may be closed by the server just as it is reused, which would look like a crash.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=min(self._timeout, _GET_TIMEOUT)),
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def chat(
        self, messages: Sequence[Json], *, stream: bool = True, on_text: OnText | None = None, **fields: Any
    ) -> Reply:
        """One whole completion. `fields` go into the request, such as `max_tokens` or `tools`."""
        path, body = "/v1/chat/completions", {"model": self.model, "messages": list(messages), **fields}
        reply = Reply(sent_at=time.perf_counter())
        if stream:
            body["stream_options"] = {"include_usage": True}
            await self.stream(path, body, lambda chunk: reply.add(chunk, time.perf_counter(), on_text))
            if not reply.finish_reason:
                raise self.cut_off(reply.content or reply.reasoning)
        else:
            answer = await self.text(path, body)
            self._decode(path, answer, lambda whole: reply.add(whole, time.perf_counter(), on_text))
            if not reply.finish_reason:
                raise self.garbage(path, "it holds no finished choice", answer)
        return reply

    async def stream(
        self, path: str, body: Json, on_event: Callable[[Json], None], headers: Mapping[str, str] | None = None
    ) -> None:
        """Hand each event to `on_event`, which may raise ValueError for one of the wrong shape."""
        parser, head, events = EventParser(), bytearray(), 0

        def take(chunk: bytes) -> bool:
            nonlocal events
            if not events:
                head.extend(chunk[: 1024 - len(head)])
            try:
                found = parser.feed(chunk)
            except ValueError as error:
                raise self.garbage(path, str(error), "") from None
            for data in found:
                if data.strip() != "[DONE]":
                    self._decode(path, data, on_event)
            events += len(found)
            return bool(found)  # keep-alive comments are no sign of progress

        await self._exchange(path, body | {"stream": True}, take, MAX_STREAM_BYTES, headers)
        if not events:
            raise self.garbage(path, "it is not an event stream", head.decode(errors="replace"))

    async def json(self, path: str, body: Json | None = None) -> Json:
        """GET, or POST when there is a body."""
        return self._decode(path, await self.text(path, body), lambda _: None)

    async def text(self, path: str, body: Json | None = None) -> str:
        received = bytearray()
        await self._exchange(path, body, received.extend, MAX_BODY_BYTES)
        return received.decode(errors="replace")

    def cut_off(self, last_text: str) -> ServerError:
        cause = f"The stream from {self.url} was cut off before the answer ended."
        return self._error("stream-cut", cause, _SEE_LOG, last_text[-200:])

    def garbage(self, path: str, why: str, seen: str) -> ServerError:
        return self._error("server-garbage", f"The answer of {self.url}{path} is unusable: {why}.", _IS_IT_RIGHT, seen)

    def _decode(self, path: str, text: str, use: Callable[[Json], None]) -> Json:
        if not isinstance(value := parse_json(text), dict):
            raise self.garbage(path, "it is not a JSON object", text)
        if value.get("error"):
            raise self._explained("server-error", f"{self.url}{path} reported an error.", _SEE_LOG, text)
        try:
            use(value)
        except ValueError as error:
            raise self.garbage(path, str(error), text) from None
        return value

    async def _exchange(
        self,
        path: str,
        body: Json | None,
        take: Callable[[bytes], bool | None],
        limit: int,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Send a request and feed the answer to `take`, which renews the time-out by returning True."""
        data = None if body is None else json.dumps(body).encode()
        self._in_flight += 1
        patience = min(self._timeout, _GET_TIMEOUT)
        if data:  # it may be queued behind our other requests
            patience = self._timeout * self._in_flight * (1 + len(data) / _BYTES_PER_TIMEOUT)
        method, clock, size = "POST" if data else "GET", asyncio.get_running_loop().time, 0
        try:
            async with (
                asyncio.timeout(patience) as deadline,
                self._session.request(
                    method, self.url + path, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
                ) as response,
            ):
                if response.status != 200:
                    raise self._refusal(path, response.status, await response.content.read(4096))
                async for chunk in response.content.iter_any():
                    if (size := size + len(chunk)) > limit:
                        raise self.garbage(path, f"it is larger than the limit of {limit >> 20} MiB", "")
                    if take(chunk) and not deadline.expired():
                        deadline.reschedule(clock() + patience)
        except aiohttp.ClientConnectorCertificateError as error:
            fix = "Use a name that it certifies. For a stack's own authority, set SSL_CERT_FILE to a copy of: "
            fix += "qwenstack key STACK --authority"
            raise self._error(
                "server-untrusted", f"{self.url} has a certificate that is not trusted.", fix, str(error)
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
            fix = "Check the URL and that the server runs; `qwenstack status` lists the stacks."
            raise self._error("server-away", f"Cannot connect to {self.url}.", fix, str(error)) from None
        except TimeoutError:
            cause = f"{self.url}{path} gave no answer for {patience:.0f} s."
            raise self._error("server-timeout", cause, f"{_SEE_LOG} If it is only slow, raise --timeout.") from None
        except aiohttp.ClientResponseError as error:
            raise self.garbage(path, "it is not HTTP", error.message) from None
        except aiohttp.ClientError as error:
            cause = f"The connection to {self.url} was cut off before the answer ended."
            raise self._error("stream-cut", cause, _SEE_LOG, str(error)) from None
        finally:
            self._in_flight -= 1

    def _refusal(self, path: str, status: int, body: bytes) -> ServerError:
        seen = body.decode(errors="replace")
        if status in {401, 403}:
            cause = f"{self.url} {'refused the API key' if self._key else 'wants an API key'} (HTTP {status})."
            error = self._error("server-key", cause, f"Set {API_KEY_VARIABLE} to the server's key.")
        else:
            error = self._explained("server-refused", f"{self.url}{path} answered HTTP {status}.", _fix(status), seen)
        error.status = status
        return error

    def _explained(self, code: str, cause: str, fix: str, seen: str) -> ServerError:
        """Engines log little of what they refuse, so the answer itself is diagnosed."""
        if not (known := errors_in(diagnose_text(self._masked(seen), self.engine or SHARED))):
            return self._error(code, cause, fix, seen)
        error = self._error(code, f"{cause} {excerpt(known[0].cause)}", known[0].fix, seen)
        error.diagnosis = known[0].code
        return error

    def _error(self, code: str, cause: str, fix: str, seen: str = "") -> ServerError:
        return ServerError(cause, fix, evidence=excerpt(self._masked(seen)), code=code)

    def _masked(self, text: str) -> str:
        return text.replace(self._key, MASK) if self._key else text


def _fix(status: int) -> str:
    if status < 400 or status in {404, 405}:
        return _IS_IT_RIGHT
    if status < 500:
        return "The server's answer says what it objects to in the request."
    return "It may still be loading; try again when it is ready." if status == 503 else _SEE_LOG


def excerpt(text: str, length: int = 400) -> str:
    """A server's text made fit for a terminal: one line, no control codes, no secrets."""
    line = " ".join(redact(text).split())
    return printable(line[:length], "?") + ("..." if len(line) > length else "")
