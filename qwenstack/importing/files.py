"""Where a launch's files are on the host, and which mounts the recipe still needs."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from qwenstack.compose.caches import KERNELS_FOLDER
from qwenstack.engines.argv import Flags
from qwenstack.engines.base import HUB_CACHE, MODEL_FOLDER, Engine, Fields
from qwenstack.engines.gguf_names import is_gguf, split_parts
from qwenstack.errors import InputError
from qwenstack.importing.launches import Launch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import list_of, mapping_of, text_of, texts_of
from qwenstack.importing.shells.script import is_absolute
from qwenstack.importing.unknown import how_to_supply, is_unknown, shown

_VOLUME = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]*):([^:]+)(?::(.*))?", re.DOTALL)
_SNAPSHOT = re.compile(r"/models--([\w.]+(?:-[\w.]+)*)--([\w.-]+)/snapshots/(\w+)(?:/(.+))?/?$")
_PATH = re.compile(r"(?i)(?:~?/|\.\.?[\\/]|[a-z]:[\\/]).*|.*\.(?:gguf|jinja2?|j2|ya?ml|py|pem)")
_PATH_IN_TEXT = re.compile(r'(?<=["=,])(?:~?/|\./)[^",]+')
_NOT_FILES = {"api-prefix", "root-path", "alias", "served-model-name", "override-tensor"}
_WRITTEN = {"slot-save-path", "download-dir", "log-prompts-dir"}
_EXTRA_FOLDER = "/files"


@dataclass(frozen=True)
class _Volume:
    source: str
    target: str
    read_only: bool

    @property
    def is_named(self) -> bool:
        return re.fullmatch(r"\w[\w.-]*|", self.source) is not None

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.target}/")


class Files:
    def __init__(self, launch: Launch, engine: Engine, reading: Reading) -> None:
        self._launch, self._engine, self._reading = launch, engine, reading
        self._volumes = [_volume(entry) for entry in list_of((launch.service or {}).get("volumes"))]
        self._used: set[_Volume] = set()

    def take_fields(self, flags: Flags) -> Fields:
        """Moves the model, the projector and the chat template from flags to fields."""
        fields: Fields = {}
        template = "chat-template" if self._engine.argparse else "chat-template-file"
        if "model-url" in flags and re.match(r"https://huggingface\.co/", str(flags["model-url"])):
            fields["model"] = flags.pop("model-url")
            flags.pop("model", None)
        elif "hf-repo" in flags:
            flags.pop("model", None)
        elif isinstance(model := flags.pop("model", None), str) and model:
            is_path = _PATH.fullmatch(model) or model.count("/") != 1 or not self._engine.argparse
            fields = self._model_fields(model) if is_path else {"model": model}
        if isinstance(projector := flags.get("mmproj"), str):
            cached = _SNAPSHOT.search(projector) if "revision" in fields else None
            fields["projector"] = cached[4] if cached else self._host_path(projector, "projector")
            del flags["mmproj"]
        if isinstance(path := flags.get(template), str) and "{" not in path and self._is_on_host(path):
            fields["chat_template"] = self._host_path(flags.pop(template), "chat_template")
        return fields

    def mounts(self, flags: Flags, env: dict[str, str], model_is_local: bool) -> list[dict[str, Any]]:
        """Outside a container, this also points flags at the mounts that it makes for their files."""
        if self._launch.service is None:
            return self._mounts_for_flags(flags)
        values = [item for name, value in (flags | env).items() if name not in _NOT_FILES for item in texts_of(value)]
        named = [path for value in values for path in _paths_in(value)]
        mounts = []
        for volume in self._volumes:
            self._reading.spend(1 + len(named) // 10)
            needed = list(dict.fromkeys(path for path in named if volume.holds(path)))
            if (volume in self._used and not needed) or self._is_standard(volume):
                continue
            if is_unknown(volume.source + volume.target):
                self._reading.note_unknown(f"the mount at {volume.target}", volume.source + volume.target)
            elif volume.is_named or not volume.target.startswith("/"):
                self._reading.note(
                    f"Left out the volume at {volume.target}: a recipe mounts host folders only.",
                    "Models go into the standard Hugging Face cache. Add other folders under container.mounts.",
                )
            else:
                # The model is mounted into this folder, so the folder itself cannot be a mount as well.
                clashes = volume.target == MODEL_FOLDER and model_is_local
                targets = [path for path in needed if path != MODEL_FOLDER] if clashes else [volume.target]
                mounts += [_mount(self._through(volume, target), target, volume.read_only) for target in targets]
        return mounts

    def _model_fields(self, path: str) -> Fields:
        if cached := _SNAPSHOT.search(path.replace("\\", "/")):
            # A snapshot is links into the cache, which break when the folder is mounted alone.
            file = {"model_file": cached[4]} if cached[4] and is_gguf(cached[4]) else {}
            return {"model": f"{cached[1]}/{cached[2]}", "revision": cached[3]} | file
        for part in split_parts(path):
            self._used.update(volume for volume in self._volumes if volume.target == part)
        return {"model": self._host_path(path, "model")}

    def _locate(self, path: str) -> tuple[_Volume, str] | None:
        workdir = text_of((self._launch.service or {}).get("working_dir"))
        for folder in filter(None, (workdir, "/app", "/vllm-workspace", "/")):
            full = posixpath.normpath(posixpath.join(folder, path))
            if holders := [volume for volume in self._volumes if volume.holds(full) and not volume.is_named]:
                return max(holders, key=lambda volume: len(volume.target)), full
        return None

    def _is_on_host(self, path: str) -> bool:
        return self._launch.service is None or self._locate(path) is not None

    def _host_path(self, path: str, field: str) -> str:
        if self._launch.service is None:
            return self._spelt(path)
        if not (found := self._locate(path)):
            self._reading.note(
                f"{path} lay in the image or in a named volume, so its place on the host is unknown.",
                f"Set `{field}` to the path on the host.",
                code="path-not-on-host",
            )
            return posixpath.join("/", path)
        self._used.add(found[0])
        if is_unknown(found[0].source):
            self._reading.note(
                f"The {field} lies in {found[0].source}, which has no value here. The file's own folder stands in.",
                how_to_supply(found[0].source),
                code="unknown-value",
            )
            return self._spelt(re.sub(r"(?s).*\0", ".", self._through(*found)))
        return self._through(*found)

    def _through(self, volume: _Volume, path: str) -> str:
        return self._spelt(volume.source + path.removeprefix(volume.target))

    def _spelt(self, path: str) -> str:
        """As a recipe in the current folder would write it."""
        if drive := re.match(r"([A-Za-z]):[\\/]", path):
            self._reading.note(
                f"Drive {drive[1].upper()}: became /mnt/{drive[1].lower()}, its place under WSL2.",
                "On another machine, correct the path.",
                severity="info",
                code="windows-path",
            )
            path = f"/mnt/{drive[1].lower()}/{path[3:]}"
        path = path.replace("\\", "/")
        if not is_absolute(path):
            folder = "." if is_unknown(self._launch.folder) else self._launch.folder
            if is_absolute(folder):
                return self._spelt(posixpath.join(folder, path))
            path = posixpath.join(self._reading.folder or ".", folder, path)
        path = posixpath.normpath(path)
        return path if is_absolute(path) or path.startswith("../") else f"./{path}"

    def _is_standard(self, volume: _Volume) -> bool:
        """A cache that every stack mounts anyway."""
        caches = {HUB_CACHE, *self._engine.caches}
        source = posixpath.normpath(volume.source.replace("\\", "/"))
        return any(f"{volume.target}/".startswith(f"{cache}/") for cache in caches) and (
            source == volume.target.replace("/root", "~", 1) or source.startswith(f"~/.cache/{KERNELS_FOLDER}/")
        )

    def _mounts_for_flags(self, flags: Flags) -> list[dict[str, Any]]:
        if flags.pop("log-file", None):
            self._reading.note("Left out --log-file: `qwenstack logs` has the log.", severity="info")
        mounts: dict[str, dict[str, Any]] = {}

        def mounted(value: str, read_only: bool) -> str:
            for path in _paths_in(value):
                self._reading.spend(characters=len(value))
                source = self._spelt(path)
                target = source if path.startswith("/") else f"{_EXTRA_FOLDER}/{posixpath.basename(source)}"
                if mounts.setdefault(target, _mount(source, target, read_only))["source"] != source:
                    raise InputError(f"Two files would be mounted at {shown(target)}.", "Give them absolute paths.")
                value = value.replace(path, target) if path != target else value
            return value

        for name, value in flags.items():
            if name not in _NOT_FILES and isinstance(value, str | list):
                items = [mounted(item, name not in _WRITTEN) for item in texts_of(value)]
                flags[name] = items if isinstance(value, list) else items[0]
        return list(mounts.values())


def _paths_in(value: str) -> list[str]:
    return _PATH_IN_TEXT.findall(value) or ([value] if _PATH.fullmatch(value) else [])


def _mount(source: str, target: str, read_only: bool) -> dict[str, Any]:
    return {"source": source, "target": target} | ({} if read_only else {"read_only": False})


def _volume(entry: Any) -> _Volume:
    if short := _VOLUME.fullmatch(text_of(entry)):
        source, target, read_only = short[1], short[2], "ro" in (short[3] or "").split(",")
    else:
        long = mapping_of(entry)
        source, target = text_of(long.get("source")), text_of(long.get("target", entry))
        read_only = text_of(long.get("read_only")).lower() == "true"
        source = f"./{source}" if long.get("type") == "bind" and not is_absolute(source) else source
    return _Volume(source, posixpath.normpath(target), read_only)
