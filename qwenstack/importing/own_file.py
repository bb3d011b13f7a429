"""A file that `render` wrote. What every stack gets is taken out, since the recipe will bring it back."""

import re

from qwenstack.compose.health import FOLLOW_SCRIPT
from qwenstack.compose.names import ENGINE_SERVICE, NO_KEY_LABEL, PORT_LABEL, PROXY_SERVICE, ROLE_LABEL, STACK_LABEL
from qwenstack.engines.values import Fields
from qwenstack.importing.compose_file import ComposeFile
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, list_of, mapping_of, pairs_of, text_of, texts_of
from qwenstack.recipe.schema import Health

_ADDON_OF_ROLE = {"webui": "webui", "proxy": "proxy", "prometheus": "monitoring", "grafana": "monitoring"}
_ADDON_OF_ROLE |= {"embeddings": "embeddings", "rerank": "rerank"}
_OUR_FOLDER = "/etc/qwenstack"
_OUR_TEMPLATE = rf"{_OUR_FOLDER}/qwen[\d.]+\.jinja"
_OUR_VALUE = re.compile(
    rf"/run/qwenstack(?:/.*)?|qwenstack_guard\.\w+|{_OUR_FOLDER}|{_OUR_TEMPLATE}|/tmp/no-cached-models"
)
_ALWAYS_HANDED_ON = {"HF_ENDPOINT", "HF_HUB_OFFLINE"}
_HANG_AFTER = re.compile(r"(?:watch\.sh |made no progress for )(\d{1,9})")


def own_helpers(compose: ComposeFile) -> list[str]:
    """The services that `render` put beside an engine."""
    return [name for name in compose.names() if compose.labels(name).get(ROLE_LABEL, ENGINE_SERVICE) != ENGINE_SERVICE]


def without_our_parts(name: str, compose: ComposeFile, reading: Reading) -> tuple[ComposeService, Fields]:
    """The service, and the recipe fields that stand for what was taken out. Anybody else's service is unchanged."""
    service, stack = compose.service(name), compose.labels(name).get(STACK_LABEL)
    if stack is None:
        return service, {}
    helpers = [other for other in own_helpers(compose) if compose.labels(other).get(STACK_LABEL) == stack]
    by_role = {compose.labels(other)[ROLE_LABEL]: other for other in helpers}
    if PROXY_SERVICE in by_role:
        proxy = compose.service(by_role[PROXY_SERVICE])
        service |= {"ports": proxy.get("ports"), "networks": proxy["networks"]}
        service["labels"] = pairs_of(proxy.get("labels")) | pairs_of(service.get("labels"))
    fields: Fields = {"addons": list(dict.fromkeys(_ADDON_OF_ROLE[role] for role in by_role if role in _ADDON_OF_ROLE))}
    if fields["addons"]:
        cause = "The add-ons are written anew, with this release's images and settings."
        reading.note(cause, "`addon_images` chooses other images.", severity="info")
    has_key = "key" in by_role or any(variable.endswith("API_KEY") for variable in service["environment"])
    # A cluster's worker has no port, and so no key, whatever its recipe says.
    if NO_KEY_LABEL in compose.labels(name) or (PORT_LABEL in compose.labels(name) and not has_key):
        fields["require_api_key"] = False
    if not service.get("ports") and service.get("network_mode") != "host":
        fields["publish"] = False
    if (health := _health(mapping_of(service, "healthcheck"))) is not None:
        fields["health"] = health
        del service["healthcheck"]
    return _engine_alone(service, helpers), fields


def _engine_alone(service: ComposeService, helpers: list[str]) -> ComposeService:
    command: list[str] = []
    for word in texts_of(service.get("command")):
        if command and _OUR_VALUE.fullmatch(word):
            command.pop()
        else:
            command.append(word)
    rest = {key: value for key, value in service.items() if key != "logging"}
    if set(mapping_of(service, "depends_on") or texts_of(service.get("depends_on"))) <= set(helpers):
        rest.pop("depends_on", None)
    return rest | {
        "command": command,
        "environment": {
            name: value
            for name, value in service["environment"].items()
            if not (name in _ALWAYS_HANDED_ON if value is None else _OUR_VALUE.fullmatch(value))
        },
        "volumes": [volume for volume in list_of(service["volumes"]) if "/run/qwenstack" not in str(volume)],
        "configs": {
            target: re.sub(rf"(?m)^.* = {_OUR_TEMPLATE}$", "", text_of(text))
            for target, text in service["configs"].items()
            if not target.startswith(f"{_OUR_FOLDER}/") or target.endswith(".ini")
        },
    }


def _health(check: ComposeService) -> Fields | None:
    """The times of a check that watches for hangs, where they are not the defaults. None for any other check."""
    if FOLLOW_SCRIPT in texts_of(check.get("test")):  # a worker's, which has only an interval
        interval_text = text_of(check.get("interval"))
        return {} if interval_text in {"", f"{Health().interval}s"} else {"interval": interval_text}
    watch = _HANG_AFTER.search(" ".join(texts_of(check.get("test"))))
    written = [text_of(check.get(key)).removesuffix("s") for key in ("interval", "retries", "start_period")]
    if not watch or not all(re.fullmatch(r"[0-9]{1,9}", number) for number in written):
        return None
    (interval, retries, start_period), default = map(int, written), Health()
    # Such a check has few retries, and the time of the others is added to its start period.
    if (shortened := start_period - (default.retries - retries) * interval) > 0:
        start_period, retries = shortened, default.retries
    times = {"interval": interval, "retries": retries, "start_period": start_period, "hang_after": int(watch[1])}
    return {key: value for key, value in times.items() if value != getattr(default, key)}
