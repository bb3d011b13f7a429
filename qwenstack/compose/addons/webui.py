"""Open WebUI, wired to the engine."""

import json
from pathlib import Path

from qwenstack.compose.addons.sidecar import Sidecar, loopback_port, port_variable
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.keys import key_expression
from qwenstack.compose.names import PROXY_PORT, PROXY_SERVICE, addon_service
from qwenstack.engines import engine_for
from qwenstack.engines.hangs import SCRIPT_FOLDER
from qwenstack.engines.weights import projector_of
from qwenstack.facts.models.entries import entry_of
from qwenstack.loading import encoders_of
from qwenstack.recipe.members import members
from qwenstack.recipe.schema import Recipe

IMAGES = {"webui": "ghcr.io/open-webui/open-webui:v0.12.4"}
HOST_PORTS = {"webui": 3000}
PORT = 8080
ADMINISTRATOR = "admin@example.com"
_DATA = "/app/backend/data"
PASSWORD_FILE = f"{_DATA}/admin-password"
_SCRIPT = f"{SCRIPT_FOLDER}/start.py"


def login_hint(project: str, engine_service: str) -> str:
    command = f"docker compose -p {project} exec {addon_service(engine_service, 'webui')} cat {PASSWORD_FILE}"
    return f"The web UI's first login is {ADMINISTRATOR}, with the password from: {command}"


def address(recipe: Recipe) -> str:
    return f"{addon_service(recipe.service, 'webui')}:{PORT}"


def sidecars(recipe: Recipe, upstream: str) -> list[Sidecar]:
    port = f"${{{port_variable('webui')}:-{HOST_PORTS['webui']}}}"
    origins = [f"http://127.0.0.1:{port}", f"http://localhost:{port}"]
    if PROXY_SERVICE in recipe.addons:  # which counts its requests, and serves its pages too
        upstream = f"{addon_service(recipe.service, PROXY_SERVICE)}:{PROXY_PORT}"
        origins.append(f"http://{address(recipe)}")
    environment = {
        "OPENAI_API_BASE_URL": f"http://{upstream}/v1",
        "OPENAI_API_KEY": key_expression(recipe),
        "DEFAULT_MODELS": literal(recipe.served_name),
        "DEFAULT_MODEL_METADATA": json.dumps({"capabilities": {"vision": _may_take_images(recipe)}}),
        "WEBUI_ADMIN_EMAIL": ADMINISTRATOR,
        "ENABLE_SIGNUP": Noted("false", "The administrator adds people."),
        "CORS_ALLOW_ORIGIN": ";".join(origins),
        "ENABLE_OLLAMA_API": "false",
        "ENABLE_EVALUATION_ARENA_MODELS": "false",
        "WEBUI_SECRET_KEY_FILE": Noted(f"{_DATA}/.webui_secret_key", "In the volume, so that logins last."),
        "OFFLINE_MODE": Noted("true", "No update checks, and no downloads at start."),
        "ENABLE_COMMUNITY_SHARING": "false",
        "ANONYMIZED_TELEMETRY": "false",
        "DO_NOT_TRACK": "true",
        "SCARF_NO_ANALYTICS": "true",
    }
    environment |= _document_settings(recipe, upstream)
    settings = {
        "command": ["python3", _SCRIPT],
        "environment": environment,
        "ports": loopback_port("webui", HOST_PORTS["webui"], PORT),
    }
    files = {_SCRIPT: Path(__file__).with_name("start_webui.py").read_text("utf-8")}
    return [Sidecar("webui", IMAGES["webui"], settings, files, _DATA, reads_key=True)]


def _may_take_images(recipe: Recipe) -> bool:
    if "projector" in engine_for(recipe).keys:
        return any(map(projector_of, members(recipe)))
    return recipe.vision is not False and not recipe.language_only


def _document_settings(recipe: Recipe, upstream: str) -> dict[str, str | Noted]:
    encoders, settings = encoders_of(recipe), dict[str, str | Noted]()
    if embedder := encoders.get("embeddings"):
        settings["RAG_EMBEDDING_ENGINE"] = "openai"
        settings["RAG_EMBEDDING_MODEL"] = literal(embedder.served_name)
        settings["RAG_OPENAI_API_BASE_URL"] = f"http://{upstream}/v1"
        settings["RAG_EMBEDDING_CONCURRENT_REQUESTS"] = Noted("4", "Otherwise all of a book's passages come at once.")
        if prefix := embedder.family.query_prefix:
            settings["RAG_EMBEDDING_QUERY_PREFIX"] = Noted(prefix, "The embedder was trained with this instruction.")
    if reranker := encoders.get("rerank"):
        settings["ENABLE_RAG_HYBRID_SEARCH"] = Noted("true", "Only this kind of search reranks.")
        settings["RAG_RERANKING_ENGINE"] = "external"
        settings["RAG_RERANKING_MODEL"] = literal(reranker.served_name)
        settings["RAG_EXTERNAL_RERANKER_URL"] = f"http://{upstream}/v1/rerank"
    if not all(entry_of(encoder.model) for encoder in encoders.values()):
        settings["CHUNK_SIZE"] = Noted("400", "A character can be a token, and many encoders refuse more than 512.")
    return settings
