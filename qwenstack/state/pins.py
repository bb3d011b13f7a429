"""The lock file: what a recipe's image and model meant when they were pinned."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from qwenstack.errors import InputError
from qwenstack.recipe.builtins import named_recipes
from qwenstack.state.files import read_json, write_json
from qwenstack.state.paths import state_dir
from qwenstack.userpath import user_path

LOCK_VERSION = 1

PinKind = Literal[
    "image",
    "model",
    "drafter",
    "projector.model",
    "embeddings.image",
    "embeddings.model",
    "rerank.image",
    "rerank.model",
]
"""One with a dot is the image or the model of a part that has a recipe of its own."""
PinnedField = Literal["image", "build_ref", "revision", "model_file", "drafter_revision", "drafter_file"]


class Pin(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    asked: dict[str, str | None]
    """The recipe's fields at the time. The pin holds only as long as they do."""
    pinned: dict[PinnedField, str]
    """What replaces them."""


class _Lock(BaseModel):
    model_config = ConfigDict(defer_build=True)

    pins: dict[PinKind, Pin]


def lock_path(source: str | Path) -> Path:
    """Beside a recipe file, so that both can be committed. A built-in recipe's is in the state folder."""
    if (name := str(source).strip().lower()) in named_recipes():
        return state_dir() / "pins" / f"{name}.lock"
    return user_path(f"{source}.lock")


def read_pins(path: Path) -> dict[PinKind, Pin]:
    content = read_json(path, LOCK_VERSION)
    try:
        return {} if content is None else _Lock.model_validate(content).pins
    except ValidationError as error:
        raise damaged_lock(path, error) from None


def write_pins(path: Path, pins: dict[PinKind, Pin]) -> None:
    write_json(path, LOCK_VERSION, _Lock(pins=pins).model_dump())


def damaged_lock(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    return InputError(
        f"{path} holds a pin that cannot be used.",
        "Restore the file, or delete it and run `qwenstack lock` again.",
        evidence=f"{'.'.join(map(str, first['loc']))}: {first['msg']}",
    )
