"""What is stored of a stack: the Compose file that runs, the last recipe that answered, its peers, and any pause."""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qwenstack.errors import QwenstackError
from qwenstack.loading import recipe_from_data
from qwenstack.progress import Report, silent
from qwenstack.recipe.default import PICKED_FOR_HOST
from qwenstack.recipe.layers import as_stack_name
from qwenstack.recipe.schema import Recipe
from qwenstack.state.files import read_json, unreadable, write_atomically, write_json
from qwenstack.state.locks import exclusive
from qwenstack.state.output_file import back_up, forget_written, is_as_written, remember, replace_file
from qwenstack.state.paths import state_dir

RECORD_VERSION = 2
_GENERATED = ("compose.yml", ".env")
# Whatever else is in a stack's folder belongs to the user.
_OWN_FILES = (*_GENERATED, "last-good.json", "failed.log", "peers.json")
_PAUSE_VERSION = 1
_PEERS_VERSION = 1


@dataclass(frozen=True)
class LastGood:
    recipe: Recipe
    running: Recipe
    """The recipe as it ran, with all that `up` had settled."""
    variables: dict[str, str]
    image_id: str
    container_id: str
    had_key: bool
    set_fields: Sequence[str]
    """The fields that owe their value to a `--set`."""
    stamps: dict[str, str]
    """What tells the model and template files that the engine loaded from later ones, by path."""


def stack_folder(daemon_key: str, name: str) -> Path:
    return state_dir() / "stacks" / daemon_key / name


def stack_lock(daemon_key: str, name: str) -> AbstractContextManager[None]:
    return exclusive(f"stack-{daemon_key}-{as_stack_name(name)}", f"the stack {name}")


def stored_names(daemon_key: str) -> list[str]:
    folders = (state_dir() / "stacks" / daemon_key).glob("*")
    return sorted(path.name for path in folders if any(os.path.lexists(path / own) for own in _OWN_FILES))


def hand_edits(daemon_key: str, name: str) -> list[Path]:
    """The generated files that were changed by hand. The next `up` or `down` keeps each as a backup."""
    folder = stack_folder(daemon_key, name)
    return [path for own in _GENERATED if (path := folder / own).is_file() and not is_as_written(path)]


def write_compose_file(
    daemon_key: str, name: str, text: str, variables: dict[str, str], report: Report = silent
) -> Path:
    """Compose reads `.env` from beside the file, so the pair also runs without qwenstack. Neither holds a secret."""
    folder = stack_folder(daemon_key, name)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "$": "$$", "\n": "\\n"})
    env = "".join(f'{k}="{v.translate(escapes)}"\n' for k, v in variables.items())
    edited = hand_edits(daemon_key, name)
    for path, content in ((folder / ".env", env), (folder / "compose.yml", text)):
        replace_file(path, content, report, is_ours=path not in edited)
    return folder / "compose.yml"


def save_last_good(daemon_key: str, good: LastGood) -> None:
    content = vars(good) | {"recipe": good.recipe.to_data(), "running": good.running.to_data()}
    write_json(stack_folder(daemon_key, good.recipe.name) / "last-good.json", RECORD_VERSION, content)


def has_record(daemon_key: str, name: str) -> bool:
    """Whether an `up` has answered under this name. The file is not read."""
    return os.path.lexists(stack_folder(daemon_key, name) / "last-good.json")


def load_last_good(daemon_key: str, name: str) -> LastGood | None:
    path = stack_folder(daemon_key, name) / "last-good.json"
    if (content := read_json(path, RECORD_VERSION)) is None:
        return None
    try:
        if content.pop("version") == 1:
            content = _from_version_1(content, path)
        for name in ("recipe", "running"):
            content[name] = recipe_from_data(content[name], str(path))
        return LastGood(**content)
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        raise unreadable(path, error) from None


def _from_version_1(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """Migrate a record of format 1. The oldest have four fields, and no checksums of the two files beside them."""
    for generated in (path.with_name(own) for own in _GENERATED):
        # The record was saved after both, so a younger one was edited by hand.
        if generated.is_file() and generated.stat().st_mtime <= path.stat().st_mtime:
            remember(generated, generated.read_text(encoding="utf-8"))
    if picked := re.fullmatch(r"Picked for this host(?:: (.+))?", content["recipe"].get("description", "")):
        content["recipe"]["picked_for"] = picked[1] or PICKED_FOR_HOST
    return content | {
        "running": content["recipe"],
        "container_id": content.get("container_id") or "",
        "set_fields": content.get("set_fields", []),
        "stamps": {file: stamp for file, stamp in (content.get("stamps") or {}).items() if file.startswith("/")},
    }


def readable_last_good(daemon_key: str, name: str, report: Report = silent) -> LastGood | None:
    """For work that can do without it: a damaged file counts as none."""
    try:
        return load_last_good(daemon_key, name)
    except QwenstackError as error:
        report(str(replace(error.findings[0], severity="warning")))
        return None


def load_record(daemon_key: str, name: str) -> Recipe | None:
    """The last recipe that answered under this name. None if its file is damaged, or only plain Compose started it."""
    good = readable_last_good(daemon_key, name)
    return good.recipe if good else None


def load_peers(daemon_key: str, name: str) -> list[str]:
    """The Docker addresses of the stack's other machines, from node 1 on."""
    path = stack_folder(daemon_key, name) / "peers.json"
    peers = (read_json(path, _PEERS_VERSION) or {"peers": []}).get("peers")
    if not (isinstance(peers, list) and all(isinstance(peer, str) for peer in peers)):
        raise unreadable(path, TypeError("it holds no list of peers"))
    return peers


def save_peers(daemon_key: str, name: str, peers: Sequence[str]) -> None:
    write_json(stack_folder(daemon_key, name) / "peers.json", _PEERS_VERSION, {"peers": list(peers)})


def names_with_peers(daemon_key: str) -> list[str]:
    return [path.parent.name for path in (state_dir() / "stacks" / daemon_key).glob("*/peers.json")]


def any_stack_has_peers() -> bool:
    """On whichever Docker host. It saves asking Docker which one is meant."""
    with suppress(OSError):
        return any(state_dir().glob("stacks/*/*/peers.json"))
    return False


def failed_log_path(daemon_key: str, name: str) -> Path:
    return stack_folder(daemon_key, name) / "failed.log"


def save_failed_log(daemon_key: str, name: str, log: str) -> None:
    write_atomically(failed_log_path(daemon_key, name), log)


def forget(daemon_key: str, name: str, report: Report = silent) -> None:
    """Remove what qwenstack wrote. Hand edits and the user's own files stay, and the next `up` finds them there."""
    if name not in stored_names(daemon_key):
        return
    folder = stack_folder(daemon_key, name)
    for path in hand_edits(daemon_key, name):
        back_up(path)
    for own in _OWN_FILES:
        forget_written(folder / own)
        (folder / own).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
    if folder.exists():
        report(f"Kept your own files in {folder}: {', '.join(sorted(path.name for path in folder.iterdir()))}")


def _pause_path(daemon_key: str, stack: str) -> Path:
    return state_dir() / "pauses" / daemon_key / f"{stack}.json"


def load_pause(daemon_key: str, stack: str) -> list[str] | None:
    content = read_json(_pause_path(daemon_key, stack), _PAUSE_VERSION)
    return None if content is None else list(content.get("containers", []))


def save_pause(daemon_key: str, stack: str, containers: list[str]) -> None:
    """Note the containers that are about to be stopped, so that they come back even if this command is killed."""
    write_json(_pause_path(daemon_key, stack), _PAUSE_VERSION, {"containers": containers})


def end_pause(daemon_key: str, stack: str) -> None:
    _pause_path(daemon_key, stack).unlink(missing_ok=True)
