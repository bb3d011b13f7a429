"""The recipe of a command that names none: the one that the folder holds, or else a pick."""

import os

DEFAULT_RECIPE = "qwenstack.yml"
PICKED_FOR_HOST = "host"
"""The `picked_for` of a recipe whose model was picked too."""


def folder_recipe() -> str | None:
    return DEFAULT_RECIPE if os.path.isfile(DEFAULT_RECIPE) else None  # noqa: PTH113 - never raises
