"""Where a launch's files are on the host, and which mounts the recipe still needs."""

import posixpath
import re
from typing import Any

from qwenstack.compose.caches import KERNELS_FOLDER
from qwenstack.engines.argv import Flags, dashed
from qwenstack.engines.values import HUB_CACHE, MODEL_FOLDER, Fields
from qwenstack.errors import InputError
from qwenstack.facts.models.gguf_names import is_gguf, split_parts
from qwenstack.importing.arguments import Arguments
from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import texts_of
from qwenstack.importing.shells.script import OWN_FOLDER, is_absolute, seen_from
from qwenstack.importing.unknown import how_to_supply, is_unknown, shown
from qwenstack.importing.volumes import Volume, locate, volumes_of

_SNAPSHOT = re.compile(r"/models--([\w.]+(?:-[\w.]+)*)--([\w.-]+)/snapshots/(\w+)(?:/(.+))?/?$")
_PATH = re.compile(r"(?i)(?:~?/|\.\.?[\\/]|[a-z]:[\\/]).*|.*\.(?:gguf|jinja2?|j2|ya?ml|py|pem)")
_PATH_IN_TEXT = re.compile(r'(?<=["=,])(?:~?/|\./)[^",]+')
_FILE = re.compile(r"(?i)\.(?:gguf|safetensors|jinja2?|j2|ya?ml|json|toml|txt|py|sh|so|patch|pem|crt|env)$")
_EXTRA_FOLDER = "/files"


class Files:
    def __init__(self, launch: FoundLaunch, reading: Reading) -> None:
        self._launch, self._importer, self._reading = launch, launch.importer, reading
        self._volumes = volumes_of(launch)
        self._used: set[Volume] = set()
        self._model_folder: str | None = None

    @property
    def are_relabelled(self) -> bool:
        """Whether the user's own files were mounted with SELinux's `z` or `Z`."""
        return any(each.relabel and not each.is_named and not self._is_standard(each) for each in self._volumes)

    @property
    def taken(self) -> set[str]:
        """The targets of the volumes that held a file which is now a field."""
        return {volume.target for volume in self._used}

    def take_fields(self, flags: Flags) -> Fields:
        """Moves the model, the projector and the chat template from flags to fields."""
        template, projector_flag = self._importer.template_flag, self._importer.projector_flag or ""
        if (fields := self._importer.take_hub_model(flags)) is None:
            model = flags.pop("model", None)
            fields = self._model_fields(model) if isinstance(model, str) and model else {}
            if self._launch.service is None and str(model).startswith(f"{OWN_FOLDER}/"):
                # A served name that repeats the path was an absolute one when the script ran.
                flags |= {name: posixpath.abspath(fields["model"]) for name in flags if flags[name] == model}
        if isinstance(projector := flags.get(projector_flag), str):
            cached = _SNAPSHOT.search(projector) if "revision" in fields else None
            fields["projector"] = cached[4] if cached else self._host_path(projector, "projector")
            del flags[projector_flag]
        if isinstance(path := flags.get(template), str) and "{" not in path and self._is_on_host(path):
            fields["chat_template"] = self._host_path(flags.pop(template), "chat_template")
        return fields

    def take_drafter(self, flags: Flags) -> Fields:
        """A drafter in the Hub's cache becomes fields, so that it is downloaded and sized with the model."""
        flag = self._importer.drafter_flag or ""
        cached = _SNAPSHOT.search(str(flags.get(flag)))
        if not (cached and cached[4] and (drafting := self._importer.take_drafting(flags))):
            return {}
        del flags[flag]
        return drafting | {
            "drafter": f"{cached[1]}/{cached[2]}",
            "drafter_file": cached[4],
            "drafter_revision": cached[3],
        }

    def mounts(self, arguments: Arguments, model: str) -> list[dict[str, Any]]:
        """Outside a container, this also points flags at the mounts that it makes for their files."""
        if self._launch.service is None:
            return self._mounts_for_flags(arguments)
        given, text_flags = arguments.flags | arguments.env, self._importer.text_flags
        values = [item for name, value in given.items() if name not in text_flags for item in texts_of(value)]
        named = [path for value in values + arguments.extra for path in _paths_in(value)]
        model_is_local = model.startswith(("/", "~", "."))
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
            elif self._model_folder and volume.target.startswith(f"{self._model_folder}/") and not needed:
                # It covers one of the model's files, so it follows the model to its new place.
                target = f"{MODEL_FOLDER}/{posixpath.basename(model)}{volume.target.removeprefix(self._model_folder)}"
                mounts.append(_mount(self._spelt(volume.source), target, volume.read_only))
            else:
                # The model is mounted into this folder, so the folder itself cannot be a mount as well.
                clashes = volume.target == MODEL_FOLDER and model_is_local
                targets = [path for path in needed if path != MODEL_FOLDER] if clashes else [volume.target]
                create = volume.create and not clashes and not _FILE.search(volume.target)
                mounts += [_mount(self._through(volume, each), each, volume.read_only, create) for each in targets]
        self._drop_what_lost_its_volume(arguments, mounts)
        return mounts if model_is_local else mounts + _hub_cache_within(mounts)

    def _drop_what_lost_its_volume(self, arguments: Arguments, mounts: list[dict[str, Any]]) -> None:
        """What the engine wrote there would end in the container, and what it read there is gone."""
        kept = [HUB_CACHE, *self._importer.engine.caches, *(mount["target"] for mount in mounts)]

        def lost(value: Any) -> str | None:
            paths = (path for item in texts_of(value) for part in item.split(":") for path in _paths_in(part))
            mounted = (path for path in paths if any(volume.holds(path) for volume in self._volumes))
            return next((path for path in mounted if not any(f"{path}/".startswith(f"{at}/") for at in kept)), None)

        fix = "To keep it, add a host folder there under container.mounts, and set it again."
        for name, value in list(arguments.env.items()):
            if path := lost(value):
                del arguments.env[name]
                self._reading.note(f"Left out {name}: {path} lay in a volume that the recipe lacks.", fix)
        for name, value in list(arguments.flags.items()):
            if name in self._importer.text_flags or not (path := lost(value)):
                continue
            if name in self._importer.written_flags:
                del arguments.flags[name]
                self._reading.note(f"Left out {dashed(name)}: {path} lay in a volume that the recipe lacks.", fix)
            else:
                cause = f"{dashed(name)} names {path}, which lay in a volume that the recipe lacks."
                self._reading.note(cause, "Mount that file under container.mounts.", code="path-not-on-host")

    def _model_fields(self, path: str) -> Fields:
        if cached := _SNAPSHOT.search(path.replace("\\", "/")):
            # A snapshot is links into the cache, which break when the folder is mounted alone.
            file = {"model_file": cached[4]} if cached[4] and is_gguf(cached[4]) else {}
            return {"model": f"{cached[1]}/{cached[2]}", "revision": cached[3]} | file
        for part in split_parts(path):
            self._used.update(volume for volume in self._volumes if volume.target == part)
        self._model_folder = found[1] if (found := locate(self._launch, path)) else None
        return {"model": self._host_path(path, "model")}

    def _is_on_host(self, path: str) -> bool:
        return self._launch.service is None or locate(self._launch, path) is not None

    def _host_path(self, path: str, field: str) -> str:
        if self._launch.service is None:
            return self._spelt(path)
        if not (found := locate(self._launch, path)):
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

    def _through(self, volume: Volume, path: str) -> str:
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
            path = seen_from("." if is_unknown(self._launch.folder) else self._launch.folder, path)
            if is_absolute(path):
                return self._spelt(path)
            path = posixpath.join(self._reading.folder or ".", path)
        path = posixpath.normpath(path)
        return "./" if path == "." else path if is_absolute(path) or path.startswith("../") else f"./{path}"

    def _is_standard(self, volume: Volume) -> bool:
        """A cache that every stack mounts anyway."""
        caches = {HUB_CACHE, *self._importer.engine.caches}
        source = posixpath.normpath(volume.source.replace("\\", "/"))
        return any(f"{volume.target}/".startswith(f"{cache}/") for cache in caches) and (
            source == volume.target.replace("/root", "~", 1) or source.startswith(f"~/.cache/{KERNELS_FOLDER}/")
        )

    def _mounts_for_flags(self, arguments: Arguments) -> list[dict[str, Any]]:
        flags, log_flag = arguments.flags, self._importer.log_flag or ""
        if flags.pop(log_flag, None):
            self._reading.note(f"Left out --{log_flag}: `qwenstack logs` has the log.", severity="info")
        mounts: dict[str, dict[str, Any]] = {}

        def mounted(value: str, read_only: bool) -> str:
            for path in _paths_in(value):
                self._reading.spend(characters=len(value))
                source = self._spelt(path)
                target = source if path.startswith("/") else f"{_EXTRA_FOLDER}/{posixpath.basename(source)}"
                if (
                    mounts.setdefault(target, _mount(source, target, read_only, create=not read_only))["source"]
                    != source
                ):
                    raise InputError(f"Two files would be mounted at {shown(target)}.", "Give them absolute paths.")
                value = value.replace(path, target) if path != target else value
            return value

        for name, value in flags.items():
            is_on_the_hub = name.startswith("hf-file") or name.endswith("-url")
            if name not in self._importer.text_flags and not is_on_the_hub and isinstance(value, str | list):
                items = [mounted(item, name not in self._importer.written_flags) for item in texts_of(value)]
                flags[name] = items if isinstance(value, list) else items[0]
        arguments.extra = [mounted(word, read_only=True) for word in arguments.extra]
        return list(mounts.values())


def _hub_cache_within(mounts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A mount such as /root/.cache holds a Hub cache, which the stack's own would otherwise hide."""
    holders = [mount for mount in mounts if f"{HUB_CACHE}/".startswith(f"{mount['target']}/")]
    inner = max(holders, key=lambda mount: len(mount["target"]), default=None)
    if inner is None or inner["target"] == HUB_CACHE:
        return []
    return [_mount(inner["source"] + HUB_CACHE.removeprefix(inner["target"]), HUB_CACHE, read_only=False, create=True)]


def _paths_in(value: str) -> list[str]:
    return _PATH_IN_TEXT.findall(value) or ([value] if _PATH.fullmatch(value) else [])


def _mount(source: str, target: str, read_only: bool, create: bool = False) -> dict[str, Any]:
    options = ({} if read_only else {"read_only": False}) | ({"create": True} if create else {})
    return {"source": source, "target": target} | options
