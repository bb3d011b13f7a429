"""A container's volumes, which say where its paths lie on the host."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from qwenstack.importing.found import FoundLaunch
from qwenstack.importing.reading import Reading
from qwenstack.importing.service import list_of, mapping_of, text_of
from qwenstack.importing.shells.script import is_absolute, seen_from

_VOLUME = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]*):([^:]+)(?::(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Volume:
    source: str
    target: str
    read_only: bool
    create: bool = False
    relabel: bool = False

    @property
    def is_named(self) -> bool:
        return re.fullmatch(r"\w[\w.-]*|", self.source) is not None

    def holds(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.target}/")


def volumes_of(launch: FoundLaunch) -> list[Volume]:
    return [_volume(entry) for entry in list_of((launch.service or {}).get("volumes"))]


def locate(launch: FoundLaunch, path: str) -> tuple[Volume, str] | None:
    """The host folder that holds this path of the container, and the path in full."""
    workdir, volumes = text_of((launch.service or {}).get("working_dir")), volumes_of(launch)
    for folder in filter(None, (workdir, launch.importer.working_folder, "/")):
        full = posixpath.normpath(posixpath.join(folder, path))
        if holders := [volume for volume in volumes if volume.holds(full) and not volume.is_named]:
            return max(holders, key=lambda volume: len(volume.target)), full
    return None


def file_text(launch: FoundLaunch, path: str, reading: Reading) -> str | None:
    """A file that the launch names, if the Compose file holds it or it lies beside the imported file."""
    if path in (inline := mapping_of(launch.service, "configs")):
        return text_of(inline[path])
    if found := locate(launch, path):
        path = found[0].source + found[1].removeprefix(found[0].target)
    path = seen_from(launch.folder, path).replace("\\", "/")
    if (text := reading.neighbour(path)) is not None:
        return text
    if (text := reading.neighbour(name := posixpath.basename(path))) is not None:
        reading.note(f"The {name} beside the imported file was read in place of {path}.", severity="info")
    return text


def _volume(entry: Any) -> Volume:
    if short := _VOLUME.fullmatch(text_of(entry)):
        source, target, read_only = short[1], short[2], "ro" in (short[3] or "").split(",")
        create = True  # as Docker does for the short form
        relabel = "z" in (short[3] or "").lower().split(",")
    else:
        long = mapping_of(entry)
        source, target = text_of(long.get("source")), text_of(long.get("target", entry))
        read_only = text_of(long.get("read_only")).lower() == "true"
        create = text_of(mapping_of(long, "bind").get("create_host_path")).lower() == "true"
        relabel = bool(mapping_of(long, "bind").get("selinux"))
        source = f"./{source}" if long.get("type") == "bind" and not is_absolute(source) else source
    return Volume(source, posixpath.normpath(target), read_only, create, relabel)
