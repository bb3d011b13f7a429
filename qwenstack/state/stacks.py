"""Each stack's folder: the Compose file that runs, its variables, and the last recipe that answered."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from qwenstack.loading import recipe_from_data
from qwenstack.recipe.layers import as_stack_name
from qwenstack.recipe.schema import Recipe
from qwenstack.state.files import read_json, unreadable, write_atomically, write_json
from qwenstack.state.paths import state_dir

RECORD_VERSION = 1


@dataclass(frozen=True)
class LastGood:
    recipe: Recipe
    variables: dict[str, str]
    image_id: str
    had_key: bool


def stack_folder(daemon_key: str, name: str) -> Path:
    return state_dir() / "stacks" / daemon_key / name


def stack_lock_key(daemon_key: str, name: str) -> str:
    return f"stack-{daemon_key}-{as_stack_name(name)}"


def stored_names(daemon_key: str) -> list[str]:
    return sorted(path.name for path in (state_dir() / "stacks" / daemon_key).glob("*"))


def write_compose_file(daemon_key: str, name: str, text: str, variables: dict[str, str]) -> Path:
    """Compose reads `.env` from beside the file, so the pair also runs without qwenstack. Neither holds a secret."""
    folder = stack_folder(daemon_key, name)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "$": "$$", "\n": "\\n"})
    write_atomically(folder / ".env", "".join(f'{k}="{v.translate(escapes)}"\n' for k, v in variables.items()))
    write_atomically(folder / "compose.yml", text)
    return folder / "compose.yml"


def save_last_good(daemon_key: str, good: LastGood) -> None:
    content = vars(good) | {"recipe": good.recipe.to_data()}
    write_json(stack_folder(daemon_key, good.recipe.name) / "last-good.json", RECORD_VERSION, content)


def load_last_good(daemon_key: str, name: str) -> LastGood | None:
    path = stack_folder(daemon_key, name) / "last-good.json"
    if (content := read_json(path, RECORD_VERSION)) is None:
        return None
    try:
        recipe = recipe_from_data(content["recipe"], str(path))
        return LastGood(recipe, dict(content["variables"]), content["image_id"], content["had_key"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise unreadable(path, error) from None


def load_record(daemon_key: str, name: str) -> Recipe | None:
    """The last recipe that answered under this name. None for a stack that only plain Compose has started."""
    good = load_last_good(daemon_key, name)
    return good.recipe if good else None


def forget(daemon_key: str, name: str) -> None:
    if name in stored_names(daemon_key):
        shutil.rmtree(stack_folder(daemon_key, name))
