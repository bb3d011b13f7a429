"""A recipe of one of the DGX Spark launchers, such as sparkrun, as the container that it describes."""

import json
import re
import shlex
from typing import Any

from qwenstack.engines.importer import Importer, importers
from qwenstack.errors import InputError
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import ComposeService, list_of, mapping_of, pairs_of, text_of, texts_of, value_text
from qwenstack.importing.unknown import unknown
from qwenstack.yamlio import Document

_PLACEHOLDER = r"(?<!\$)\{(?P<key>[A-Za-z_][\w.]*)\}"
_CONTAINER_KEYS = {"restart_policy": "restart", "memory_limit": "mem_limit", "network": "network_mode"}
_LAUNCHER_ONLY = {"auto_remove", "gpu_access_mode", "entrypoint"}
_STEPS = ("mods", "pre_exec", "post_exec", "post_commands")
_UNREAD = {
    "include": "Import the output of `sparkrun export recipe`, which has the base recipe's settings too.",
    "overrides": "Import the output of `sparkrun export recipe --realize`, which applies those for your hardware.",
    "containers": "Set `image` on each machine.",
    "build_args": "Build the image with them yourself.",
}


def is_spark_recipe(data: dict[str, Any]) -> bool:
    is_marked = "recipe_version" in data or "defaults" in data or isinstance(data.get("container"), str)
    return is_marked and not {"services", "image"} & data.keys()


class SparkRecipe:
    def __init__(self, document: Document, reading: Reading) -> None:
        self._data, self._reading = mapping_of(document.data), reading
        self._values = {
            key: value_text(document, ("defaults", key))
            for key, value in mapping_of(self._data, "defaults").items()
            if value is not None
        }
        self._values |= {key: value for key in ("model", "model_revision") if (value := text_of(self._data.get(key)))}
        self._values |= reading.given

    def service(self) -> ComposeService:
        command = self._filled(text_of(self._data.get("command"))) or self._generated()
        model = self._values.get("model", "")
        settings = mapping_of(self._data, "executor_config")
        service: ComposeService = {"network_mode": "host", "gpus": "all", "ipc": "host"}
        service |= {_CONTAINER_KEYS.get(key, key): settings[key] for key in settings if key not in _LAUNCHER_ONLY}
        limits = pairs_of(service.pop("ulimit", None))
        self._note_the_rest()
        return service | {
            "image": text_of(self._data.get("container")),
            "container_name": text_of(self._data.get("name")),
            "command": ["bash", "-c", re.sub(r"\\[ \t]+\n", "\\\\\n", command)],
            "environment": {
                name: self._variable(value or "") for name, value in pairs_of(self._data.get("env")).items()
            },
            "volumes": list_of(service.get("volumes")) + ([f"{model}:{model}:ro"] if model.startswith("/") else []),
            "ulimits": {name: text_of(limit).partition(":")[0] for name, limit in limits.items()},
        }

    def completed(self, importer: Importer, argv: list[str]) -> list[str]:
        """With the flags that the launcher adds when the command leaves them out."""
        given = {
            found[0].name for word in argv if (found := importer.engine.dialect.catalog.find(word.partition("=")[0]))
        }
        for key in ("served_model_name", "model_revision"):
            if (words := self._flag(importer, key)) and words[0].removeprefix("--") not in given:
                argv = argv + words
        least = text_of(self._data.get("min_nodes"))
        machines = max(importer.machines(argv), int(least[:3]) if least.isdecimal() else 1)
        if machines > 1 or text_of(self._data.get("cluster_only")).lower() == "true":
            self._reading.note(
                f"The launcher spreads this over {max(machines, 2)} Sparks; the imported recipe runs on one machine.",
                "For one Spark, import with `--var tensor_parallel=1`. For two, start from gb10-pair.",
            )
        return argv

    def _filled(self, template: str) -> str:
        """A template that doubles one brace doubles them all. Any other leaves JSON as it is."""

        def value(found: re.Match[str]) -> str:
            if (key := found["key"]) is None:
                return found[0][0]
            return self._filled(self._values[key]) if key in self._values else unknown(key)

        pattern = r"\{\{|\}\}|" + _PLACEHOLDER if "{{" in template else _PLACEHOLDER
        with self._reading.nested():
            self._reading.spend(template.count("{"), len(template))
            return re.sub(pattern, value, template.replace("\0", ""))

    def _variable(self, value: str) -> str:
        reserved = r"\{(?:config\.(\w+)|launch\.\w+)\}"
        return re.sub(reserved, lambda found: self._filled(f"{{{found[1]}}}" if found[1] else found[0]), value)

    def _generated(self) -> str:
        """The command of a recipe that has none: each default is a flag."""
        runtime = text_of(self._data.get("runtime"))
        importer = next((each for each in importers() if not runtime or re.search(each.name_pattern, runtime)), None)
        if importer is None or "model" not in self._values or "include" in self._data:
            raise self.refusal()
        model = self._values["model"]
        words = [*importer.command.split(), "--model" if model.startswith("/") else f"--{importer.hub_flag}", model]
        keys = [key for key in self._values if key != "model"]
        if idle := [key for key in keys if self._flag(importer, key) is None]:
            self._reading.note(
                f"Left out these defaults, which name no {importer.engine.title} flag: {', '.join(idle)}.",
                "If the image takes one of them, add it under `flags`.",
            )
        return shlex.join(words + [word for key in keys for word in self._flag(importer, key) or []])

    def _flag(self, importer: Importer, key: str) -> list[str] | None:
        found = importer.engine.dialect.catalog.find("--" + importer.spark_keys.get(key, key))
        if found is None or key not in self._values:
            return None
        flag, value = found[0], self._filled(self._values[key])
        if flag.values == "0":
            return [f"--{key}={value}"]
        return (
            [f"--{flag.name}", *(texts_of(mapping_of(self._data, "defaults").get(key)) or [value])]
            if (flag.values == "+" and value.startswith("["))
            else [f"--{flag.name}", value]
        )

    def refusal(self) -> InputError:
        source, runtime = self._reading.source, text_of(self._data.get("runtime"))
        if "include" in self._data:
            return InputError(f"{source} only changes another Spark recipe.", _UNREAD["include"], code="no-launch")
        commands = " or ".join(f"`{each.command}`" for each in importers())
        return InputError(
            f"{source} is a Spark recipe{f' for {runtime}' if runtime else ''} that does not run {commands}.",
            "Choose one that does, and that names its model.",
            code="no-launch",
        )

    def _note_the_rest(self) -> None:
        for key in _STEPS:
            if steps := [text_of(step) or json.dumps(step) for step in list_of(self._data.get(key))]:
                self._reading.note(
                    f"Left out the {key}: {', '.join(step.strip()[:120] for step in steps)}.",
                    "Apply them in an image of your own. If one supplies a chat template, set `chat_template` to it.",
                    code="step-lost",
                )
        for key, fix in _UNREAD.items():
            if self._data.get(key):
                self._reading.note(f"Left out `{key}`.", fix)
        if (image := text_of(self._data.get("container"))) and "/" not in image:
            self._reading.note(
                f"{image} is an image that the launcher builds, so it cannot be pulled.",
                "Build it with the launcher's own script, or set `image` to a published one.",
            )
        self._reading.note(
            "The launcher's own settings, such as privileged mode and its platform's variables, are not in the file.",
            "If the engine needs one of them, add it under `env` or `container`.",
            severity="info",
        )
