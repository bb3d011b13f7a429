"""A client's settings file: where it is, and its text with our settings merged in."""

import os
import re
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from qwenstack.clients.definition import Placeholders, SettingsFile
from qwenstack.clients.formats import format_of
from qwenstack.clients.patch import Change, Clash, applied, changes, joined, overlaid
from qwenstack.errors import InputError
from qwenstack.userpath import user_path

_BY_HAND = "Nothing was changed. Repair the file, or edit it by hand; without options, `connect` prints the settings."


def usual_path(file: SettingsFile) -> Path:
    folders = (
        os.path.expandvars(folder) for folder in file.folders if os.environ.get(_variable(folder), folder[0] == "~")
    )
    folder = user_path(next(folders))
    return next((folder / name for name in reversed(file.names) if (folder / name).exists()), folder / file.names[0])


def _variable(folder: str) -> str:
    return folder.partition("/")[0].removeprefix("$")


def patch_for(file: SettingsFile, values: Placeholders, key_content: dict[str, Any] | None = None) -> dict[str, Any]:
    """The settings for this stack. `key_content` takes the place of the file's `with_key`."""
    key_content = key_content or (file.with_key if values.has_key else {})
    cures = [content for name, content in file.cures.items() if name in values.cures]
    trust = file.with_trust_file if values.has_trust_file else {}

    def filled(model: Placeholders) -> dict[str, Any]:
        images = file.with_images if model.takes_images else {}
        return dict(model.fill(reduce(overlaid, [key_content, trust, images, *cures], file.content)))

    patch = filled(values)
    if key := file.for_each_model:
        patch[key] = reduce(joined, (filled(other)[key] for other in values.of_other_models()), patch[key])
    return patch


def merged_text(file: SettingsFile, patch: dict[str, Any], text: str = "", source: str = "") -> str:
    def find(old: dict[str, Any]) -> Iterable[Change]:
        return changes(old, {key: value for key, value in file.defaults.items() if key not in old} | patch)

    return edited_text(file, text, source, find)


def settings_in(file: SettingsFile, text: str, source: str) -> dict[str, Any]:
    kind = format_of(file.names[0])
    try:
        settings = kind.load(text)
    except (ValueError, YAMLError, RecursionError, InputError) as error:
        # The parser's own message may quote the file, which can hold other keys.
        line = re.search(r"(?:line |file:)(\d+)", str(error))
        where = f"{source}:{line[1]}" if line else source
        raise InputError(
            f"{where}: this cannot be read as {kind.title}.", _BY_HAND, code="unreadable-settings"
        ) from None
    if not isinstance(settings, dict):
        raise InputError(f"{source} holds no mapping of settings.", _BY_HAND, code="unreadable-settings")
    return settings


def edited_text(file: SettingsFile, text: str, source: str, find: Callable[[dict[str, Any]], Iterable[Change]]) -> str:
    """The text with the changes that `find` asks of its settings, and with no others."""
    kind, old = format_of(file.names[0]), settings_in(file, text, source)
    try:
        found = list(find(old))
        new = kind.with_comments_of(text, kind.edit(text, found)) if found else text
        if repr(_ordered(kind.load(new))) == repr(_ordered(applied(_ordered(old), found))):
            return new
        cause = "the settings cannot be merged in without changing others"
    except Clash as clash:
        cause = f"{clash} has another shape than the client's documentation gives it"
    except (ValueError, LookupError, YAMLError, RecursionError):
        cause = "the settings cannot be merged into its layout"
    raise InputError(f"{source}: {cause}.", _BY_HAND, code="unmergeable-settings")


def _ordered(data: Any) -> Any:
    """A fresh copy in a fixed order, so that YAML aliases no longer share anything."""
    if isinstance(data, dict):
        return {key: _ordered(data[key]) for key in sorted(data, key=repr)}
    return [_ordered(item) for item in data] if isinstance(data, list) else data
