"""An OpenAI-compatible server that answers by script: right, unless it is given faults. A word is a token."""

import asyncio
import json
import re
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.rig.ports import unused_port


@contextmanager
def serve(*faults, **settings):
    """Runs a ScriptedServer on loopback, in a thread."""
    server = ScriptedServer(*faults, **settings)
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(server.app(), shutdown_timeout=0.01, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", server.port).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class ScriptedServer:
    def __init__(self, *faults, model="scripted", context=16384, key=None, reasoning_field="reasoning", refusal=None):
        self.faults, self.model, self.context, self.key = set(faults), model, context, key
        self.reasoning_field = reasoning_field
        self.refusal = refusal
        """The status and the error message that every POST gets."""
        self.port = unused_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.chats = []
        """Each chat request, with its usage."""
        self._prompts = []
        self._drafted = self._cached = 0

    def app(self):
        app = web.Application(middlewares=[self._guard], client_max_size=1 << 26)
        app.add_routes([web.get("/v1/models", self._models), web.post("/v1/chat/completions", self._chat)])
        if "chat-only" not in self.faults:
            app.add_routes(
                [
                    web.get("/metrics", self._metrics),
                    web.post("/tokenize", self._tokenize),
                    web.post("/v1/messages", self._messages),
                    web.post("/v1/responses", self._responses),
                ]
            )
        return app

    @web.middleware
    async def _guard(self, request, handler):
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"error": f"bad key {request.headers.get('Authorization')}"}, status=401)
        if "hang" in self.faults or ("hang-in-chat" in self.faults and request.method == "POST"):
            await asyncio.Event().wait()
        if "garbage" in self.faults:
            return web.Response(body=b"<html>\x1b[2J\xff It works!")
        if "loading" in self.faults:
            return web.json_response({"error": {"message": "Loading model"}}, status=503)
        if self.refusal and request.method == "POST":
            return web.json_response({"error": {"message": self.refusal[1]}}, status=self.refusal[0])
        return await handler(request)

    async def _models(self, _):
        return web.json_response({"data": [{"id": self.model, "max_model_len": self.context}]})

    async def _metrics(self, _):
        accepted = 0.0 if "bad-drafts" in self.faults else 3.0 * self._drafted
        return web.Response(
            text=f'vllm:spec_decode_num_draft_tokens_total{{engine="0"}} {4.0 * self._drafted + 1000}\n'
            f'vllm:spec_decode_num_accepted_tokens_total{{engine="0"}} {accepted}\n'
            f'vllm:prefix_cache_hits_total{{engine="0"}} {float(self._cached)}\n'
        )

    async def _tokenize(self, request):
        return web.json_response({"tokens": [0] * len((await request.json())["prompt"].split())})

    async def _chat(self, request):
        body = await request.json()
        if "image_url" in str(body["messages"]) and self.faults & {"refuse-images", "die-at-image", "hang-at-image"}:
            if "hang-at-image" in self.faults:
                await asyncio.Event().wait()
            self.refusal = (500, "the engine is dead") if "die-at-image" in self.faults else None
            return web.json_response({"error": {"message": "no"}}, status=500)
        words = " ".join(f"<{m['role']}> {m['content']}" for m in body["messages"]).split()
        if self.context and len(words) + body.get("max_tokens", 0) > self.context:
            return web.json_response({"error": {"message": "the request exceeds the context"}}, status=400)
        question, read = body["messages"][-1]["content"], len(words)
        if self.faults & {"truncate", "truncate-and-lie"} and len(words) > 1000:
            question = " ".join(question.split()[-1000:])
            read = 1000 if "truncate" in self.faults else read
        message = self._answer(body, question)
        generated = sum(len(message.get(key, "").split()) for key in ("content", self.reasoning_field)) or 1
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if "long-thoughts" in self.faults and 1 < body["max_tokens"] < 2000:
            message, finish = {self.reasoning_field: "Let me think about"}, "length"
        cached = max((_shared_start(words, earlier) for earlier in self._prompts), default=0)
        if "large-blocks" in self.faults:  # vLLM with a hybrid model and speculation
            cached = max(cached // 2128 - 1, 0) * 2128
        cached = min(cached, 3) if "only-the-template" in self.faults else cached
        cached = 0 if "no-cache" in self.faults or "cache_salt" in body else cached
        self._cached += cached
        self._prompts.append(words)
        self._drafted += 1
        usage = {"prompt_tokens": read, "completion_tokens": generated}
        details = None if "no-details" in self.faults else {"cached_tokens": cached}
        usage = None if "no-usage" in self.faults else usage | {"prompt_tokens_details": details}
        self.chats.append(body | {"usage": usage})
        if not body.get("stream"):
            choice = {"message": message, "finish_reason": finish}
            if body.get("logprobs"):
                choice |= self._undecided(cached)
            return web.json_response({"choices": [choice], "usage": usage})
        events = [{"choices": [{"delta": delta}]} for delta in _deltas(message)]
        end = [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
        return await self._stream(request, events, end)

    def _undecided(self, cached):
        """One token, which the cache can change: by rounding, or by a wrong state."""
        order = ["b", "a"] if cached and self.faults & {"rounding", "stale-drafts"} else ["a", "b"]
        odds = zip(order, [-0.6, -0.8 if "rounding" in self.faults else -5], strict=True)
        entry = {"token": order[0], "top_logprobs": [{"token": token, "logprob": value} for token, value in odds]}
        return {"message": {"content": order[0]}, "logprobs": {"content": [entry]}}

    def _answer(self, body, question):
        last = body["messages"][-1]
        if body.get("ignore_eos"):
            half = body["max_tokens"] // 2
            return {self.reasoning_field: "hm " * half, "content": "la " * (body["max_tokens"] - half)}
        if found := re.search(r"capital of (\w+)", question):
            return {
                "content": "Lyon" if "wrong-chat" in self.faults else {"France": "Paris", "Italy": "Rome"}[found[1]]
            }
        if found := re.search(r"What is (\d+) \+ (\d+)", question):
            total = str(int(found[1]) + int(found[2]))
            if "leak-reasoning" in self.faults:
                return {"content": f"I add them.</think>{total}"}
            return {self.reasoning_field: "I add them.", "content": total}
        if found := re.search(r"city (\w+), for (\d+) days", question):
            days = found[2] if "days-as-text" in self.faults else int(found[2])
            return _call("get_forecast", {"city": found[1], "days": days})
        if found := re.search(r"Please (\w+) (\w+) (\d+)", question):
            if "corrupt-cache" in self.faults and len(body["messages"]) > 8:
                return {"content": f"<tool_call><function={found[1]}_{found[2]}>"}
            return _call(f"{found[1]}_{found[2]}", {"number": int(found[3])})
        if last["role"] == "tool" or "what was the receipt" in question:
            results = [json.loads(m["content"])["receipt_code"] for m in body["messages"] if m["role"] == "tool"]
            is_latest = last["role"] == "tool" or "forget" in self.faults
            return {"content": f"The code is {results[-1 if is_latest else 0]}."}
        if question.startswith("Extract"):
            records = [_record(line) for line in question.splitlines()[2:]]
            if "wrong-field" in self.faults:
                records[6]["quantity"] += 1
            return {"content": f"```json\n{json.dumps(records[: 11 if 'lose-record' in self.faults else None])}\n```"}
        markers = re.findall(r"the (\w+) vault is (\d+)", question)
        return {"content": "\n".join(f"{vault}: {code}" for vault, code in markers) or "Hello."}

    async def _next_file(self, request, strict_role):
        body = await request.json()
        if "strict-roles" in self.faults and any(
            m.get("role") == strict_role for m in body.get("input") or body["messages"]
        ):
            raise web.HTTPBadRequest(text=f"Unexpected message role {strict_role}")
        return json.dumps({"path": re.search(r"Next: ([\w/.-]+)", json.dumps(body))[1]})

    async def _messages(self, request):
        arguments = await self._next_file(request, "system")
        block = {"type": "tool_use", "id": "toolu_2", "name": "read_file", "input": {}}
        events = [{"type": "content_block_start", "content_block": block}] + [
            {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": part}}
            for part in (arguments[:7], arguments[7:])
        ]
        return await self._stream(request, events, [{"type": "message_stop"}])

    async def _responses(self, request):
        item = {"type": "function_call", "name": "read_file", "arguments": await self._next_file(request, "developer")}
        events = [{"type": "response.output_item.done", "item": item}]
        return await self._stream(request, events, [{"type": "response.completed", "response": {"error": None}}])

    async def _stream(self, request, events, end):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        if "error-event" in self.faults:
            end = [{"error": {"message": "CUDA out of memory"}}]
        is_cut = self.faults & {"cut-stream", "drop-connection", "only-pings"}
        for event in events if is_cut else events + end:
            await response.write(f"data: {json.dumps(event)}\n\n".encode())
        while "only-pings" in self.faults:
            await response.write(b": ping\n\n")
            await asyncio.sleep(0.02)
        if "drop-connection" in self.faults:
            request.transport.close()
        elif not is_cut:
            await response.write(b"data: [DONE]\n\n")
        return response


def _shared_start(first, second):
    return next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def _call(name, arguments):
    return {"tool_calls": [{"id": "call_9", "function": {"name": name, "arguments": json.dumps(arguments)}}]}


def _deltas(message):
    """Several tokens in each chunk, as speculation sends them."""
    yield {"role": "assistant", "content": None}
    for key, text in message.items():
        if key != "tool_calls":
            yield from ({key: piece} for piece in re.findall(r"(?:\S+\s*){1,3}", text))
    for call in message.get("tool_calls", []):
        name, arguments = call["function"].values()
        yield {"tool_calls": [{"index": 0, "id": call["id"], "function": {"name": name, "arguments": arguments[:5]}}]}
        yield {"tool_calls": [{"index": 0, "function": {"arguments": arguments[5:]}}]}


def _record(line):
    return {
        "order": int(re.search(r"[Oo]rder (\d+)", line)[1]),
        "customer": re.search(r"[A-Z][a-z]+ [A-Z][a-z]+", line)[0],
        "city": re.search(r" (?:of|in) ([A-Z][a-z]+)", line)[1],
        "quantity": int(re.search(r"(\d+) items", line)[1]),
        "total": float(re.search(r"\d+\.\d\d", line)[0]),
        "paid": "has paid" in line,
    }
