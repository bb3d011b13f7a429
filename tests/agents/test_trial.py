"""Servers that refuse a part of what agents send, as older engines do."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from qwenstack.agents.shapes import shapes
from qwenstack.measure.agent_trial import try_shape
from qwenstack.measure.client import Client


def outcome(shape, objection):
    async def answer(request):
        if words := objection(await request.json()):
            raise web.HTTPBadRequest(text=words)
        return web.Response(text=f"data: {json.dumps({'type': 'message_stop'})}\n\n")

    async def ask():
        app = web.Application()
        app.router.add_post("/v1/{route}", answer)
        async with TestServer(app) as server, Client(str(server.make_url("")), "model") as client:
            return await try_shape(client, shapes()[shape])

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("taken", "cures"),
    [
        ({"function", "namespace", "web_search"}, ()),
        ({"function", "namespace"}, ("web-search",)),
        ({"function"}, ("web-search", "sub-agents")),
    ],
)
def test_codex_gives_up_only_the_tool_types_that_are_refused(taken, cures):
    found = outcome("codex", lambda body: {tool["type"] for tool in body["tools"]} - taken and "must be 'function'")
    assert (found.cures, found.failure) == (cures, None)


def test_a_refused_effort_is_lowered():
    found = outcome("claude-code", lambda body: body["output_config"]["effort"] == "high" and "Unexpected effort")
    assert (found.cures, found.failure) == (("effort",), None)


def test_what_no_setting_ends_is_a_failure():
    assert "never" in outcome("claude-code", lambda _: "never").failure.findings[0].evidence
