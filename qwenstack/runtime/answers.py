"""Asks a server whether it is ready, and whether it answers."""

import http.client
import json
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from qwenstack.errors import QwenstackError
from qwenstack.runtime.endpoint import Endpoint

_HEALTH_SECONDS = 5
_METRICS_SECONDS = 1
_MOST_BYTES = 1 << 20
# One inside /v1, and one outside it, which some servers' own key does not guard.
_INFERENCE_ROUTES = ("/v1/chat/completions", "/invocations")
# A server that is still loading refuses everybody, and so does a proxy whose engine is.
_REFUSALS = {401, 403, 404, 502, 503}


class NoAnswer(QwenstackError):
    """The server is up, and a request fails."""


def _request(endpoint: Endpoint, path: str, body: object, timeout: float) -> tuple[int, str]:
    headers = {"Content-Type": "application/json"}
    if endpoint.api_key:
        headers["Authorization"] = f"Bearer {endpoint.api_key}"
    with closing(http.client.HTTPConnection(urlsplit(endpoint.url).netloc, timeout=timeout)) as connection:
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        return response.status, response.read(_MOST_BYTES).decode(errors="replace")


def is_ready(endpoint: Endpoint) -> bool:
    try:
        return _request(endpoint, endpoint.health_path, None, _HEALTH_SECONDS)[0] == 200
    except (OSError, http.client.HTTPException):
        return False


def routes_without_key(endpoint: Endpoint) -> list[str]:
    """The routes for inference that do not refuse a request with no key. The request is too empty to compute."""
    routes = []
    for path in _INFERENCE_ROUTES:
        with suppress(OSError, http.client.HTTPException):
            status, _ = _request(replace(endpoint, api_key=None), path, {"model": endpoint.model}, _HEALTH_SECONDS)
            if status not in _REFUSALS:
                routes.append(path)
    return routes


def metrics_text(endpoint: Endpoint) -> str:
    """Empty if the server has none, or is too busy to tell at once."""
    try:
        status, text = _request(endpoint, "/metrics", None, _METRICS_SECONDS)
    except (OSError, http.client.HTTPException):
        return ""
    return text if status == 200 else ""


def described(endpoint: Endpoint, path: str) -> dict[str, Any]:
    """The JSON object at a route. Empty if the server gives none."""
    try:
        answer = _json(endpoint, path, None, _HEALTH_SECONDS)
    except (QwenstackError, ValueError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _json(endpoint: Endpoint, path: str, body: object, timeout: float) -> Any:
    try:
        status, text = _request(endpoint, path, body, timeout)
    except (OSError, http.client.HTTPException) as error:
        raise _no_answer(path, str(error) or type(error).__name__) from None
    if status != 200:
        raise _no_answer(path, f"HTTP {status}: {text[:500]}")
    return json.loads(text)


def encoder_request(task: str, model: str, texts: list[str], query: str = "Hello?") -> tuple[str, dict[str, Any]]:
    """The route and the body that embed these texts, or rank them for the query."""
    if task == "embed":
        return "/v1/embeddings", {"model": model, "input": texts}
    return "/v1/rerank", {"model": model, "query": query, "documents": texts}


def confirm_encodes(endpoint: Endpoint, timeout: float) -> None:
    path, question = encoder_request(endpoint.task, endpoint.model, ["Hello."])
    answer = _json(endpoint, path, question, timeout)
    if not (isinstance(answer, dict) and (answer.get("data") or answer.get("results"))):
        raise _no_answer(path, "the reply is empty")


def confirm_answers(endpoint: Endpoint, timeout: float) -> None:
    """Raises unless the server lists the model and does its task once."""
    path = "/v1/models"
    try:
        listed = _json(endpoint, path, None, timeout)["data"]
        served = [name for model in listed for name in [model["id"], *model.get("aliases", [])]]
        if endpoint.model.strip() not in served:
            fix = "If the server names the model by itself, say that name: --set served_names=NAME"
            raise _no_answer(path, f"it lists {served}, without {endpoint.model}", fix)
        if endpoint.task != "chat":
            confirm_encodes(endpoint, timeout)
            return
        path = "/v1/chat/completions"
        question = {"model": endpoint.model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 8}
        reply = _json(endpoint, path, question, timeout)
        # A thinking model may spend these few tokens on its opening tag alone.
        if not (reply["choices"][0]["message"].get("content") or reply["usage"]["completion_tokens"]):
            raise _no_answer(path, "the reply is empty")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _no_answer(path, "the reply is not in the OpenAI format") from None


def _no_answer(path: str, evidence: str, fix: str = "Read its log: qwenstack logs, or qwenstack diagnose") -> NoAnswer:
    return NoAnswer(f"The server is up, but {path} fails.", fix, evidence=evidence, code="no-answer")
