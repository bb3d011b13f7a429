"""Open WebUI, wired to the engine."""

from qwenstack.compose.addons.sidecar import Sidecar, loopback_port
from qwenstack.compose.document import Noted, literal
from qwenstack.compose.service import api_key
from qwenstack.recipe.schema import Recipe

IMAGES = {"webui": "ghcr.io/open-webui/open-webui:v0.9.6"}
HOST_PORTS = {"webui": 3000}
_DATA = "/app/backend/data"


def sidecars(recipe: Recipe, upstream: str) -> list[Sidecar]:
    environment = {
        "OPENAI_API_BASE_URL": f"http://{upstream}/v1",
        "OPENAI_API_KEY": api_key(recipe),
        "DEFAULT_MODELS": literal(recipe.served_name),
        "ENABLE_OLLAMA_API": "false",
        "ENABLE_EVALUATION_ARENA_MODELS": "false",
        "ENABLE_PERSISTENT_CONFIG": Noted("false", "Otherwise the first start's key and model would win for ever."),
        "WEBUI_SECRET_KEY_FILE": Noted(f"{_DATA}/.webui_secret_key", "In the volume, so that logins last."),
        "OFFLINE_MODE": Noted("true", "No update checks, and no downloads at start."),
        "ENABLE_COMMUNITY_SHARING": "false",
        "ANONYMIZED_TELEMETRY": "false",
        "DO_NOT_TRACK": "true",
        "SCARF_NO_ANALYTICS": "true",
    }
    settings = {"environment": environment, "ports": loopback_port("webui", HOST_PORTS["webui"], 8080)}
    return [Sidecar("webui", IMAGES["webui"], settings, data_folder=_DATA)]
