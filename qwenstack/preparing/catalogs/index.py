"""catalog.yml, the file that makes a folder a catalog."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from qwenstack.recipe.schema import STACK_NAME

INDEX = "catalog.yml"
MOST_FILES = 500
FILE_NAME = r"^(models|recipes)/[A-Za-z0-9][A-Za-z0-9_.-]{0,62}\.ya?ml$"


class CatalogIndex(BaseModel):
    """Beside it, `models/` holds one file for each model, and `recipes/` one for each recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    version: Literal[1]
    name: str = Field(pattern=STACK_NAME)
    images: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w./:-]*:[\w.-]+(@sha256:[0-9a-f]{64})?$")]] = Field(
        [], max_length=100
    )
    """Images that are known to be good. `upgrade` moves to them, and a model gets one if it needs one."""
    files: list[Annotated[str, Field(pattern=FILE_NAME)]] | None = Field(None, max_length=MOST_FILES)
    """Its other files, such as `models/NAME.yml`. Only a catalog on a web server has to list them."""
