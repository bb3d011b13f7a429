"""The names and labels by which a stack is known to Docker, whoever started it."""

ENGINE_SERVICE = "engine"
PROXY_SERVICE = "proxy"
"""These two are also the roles of those containers, whatever their services are called."""
PROXY_PORT = 8080
PROXY_HTTPS_PORT = 8443
PROXY_DATA = "/var/lib/qwenstack"
KEY_SERVICE = "key"
"""Also a role. It ends once KEY_FILE holds a key, which serves where none is exported."""
KEY_FOLDER = "/run/qwenstack"
KEY_FILE = f"{KEY_FOLDER}/key"

STACK_LABEL = "io.qwenstack.stack"
ROLE_LABEL = "io.qwenstack.role"
FORMAT_LABEL = "io.qwenstack.format"
ENGINE_LABEL = "io.qwenstack.engine"
MODEL_LABEL = "io.qwenstack.model"
MODELS_LABEL = "io.qwenstack.models"
"""Set where there are several: their names, with commas between them."""
TASK_LABEL = "io.qwenstack.task"
CONTEXT_LABEL = "io.qwenstack.context"
PORT_LABEL = "io.qwenstack.port"
"""The engine's port inside its container."""
HEALTH_LABEL = "io.qwenstack.health-path"
KEY_VARIABLE_LABEL = "io.qwenstack.key-variable"
"""These two are set where the recipe says them, as no engine knows that server."""
GPU_LABEL = "io.qwenstack.gpu"
"""The back end, where the GPUs come as device nodes or by CDI. Docker cannot tell those from other devices."""
BIND_LABEL = "io.qwenstack.bind"
"""Set on the host's network only, where no published port tells the address."""
BLIND_SPOT_LABEL = "io.qwenstack.blind-spot"
"""Why the health check cannot see this engine hang."""
NO_KEY_LABEL = "io.qwenstack.no-key"
"""Set where the recipe asks for no API key, which tells that from a key that was lost."""

PROJECT_LABEL = "com.docker.compose.project"
SERVICE_LABEL = "com.docker.compose.service"

PORT_VARIABLE = "QWENSTACK_PORT"
BIND_VARIABLE = "QWENSTACK_BIND"
MODELS_VARIABLE = "QWENSTACK_MODELS"
MODEL_FOLDER_VARIABLE = "QWENSTACK_MODEL_FOLDER"
"""Where a model that the recipe names by its path lies instead. The one above is for the Hub's cache."""
CACHE_VARIABLE = "QWENSTACK_CACHE"
HOST_NAMES_VARIABLE = "QWENSTACK_HOST_NAMES"
FIREWALLED_VARIABLE = "QWENSTACK_FIREWALLED"
GPU_GROUP_VARIABLE = "QWENSTACK_GPU_GROUP"


def gpu_variable(number: int | str) -> str:
    """Holds that GPU's render node."""
    return f"QWENSTACK_GPU_{number}"


def project_name(stack: str) -> str:
    return f"qwenstack-{stack}"


def network_name(stack: str) -> str:
    """Compose's own choice. A name in the file would rename the network of a project that includes it."""
    return f"{project_name(stack)}_default"


def addon_service(engine_service: str, role: str) -> str:
    """An add-on follows a renamed engine, so that one key keeps two stacks in one project apart."""
    return role if engine_service == ENGINE_SERVICE else f"{engine_service}-{role}"


def labels(stack: str, role: str) -> dict[str, str]:
    return {STACK_LABEL: stack, ROLE_LABEL: role, FORMAT_LABEL: "1"}
