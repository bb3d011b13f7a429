"""The recipe of a command that names none: the one that the folder holds, or else a pick."""

import os

DEFAULT_RECIPE = "qwenstack.yml"
PICKED = "Picked for this host"
"""The description of a stack whose model was picked, and the start of that of a named model's stack."""


def folder_recipe() -> str | None:
    return DEFAULT_RECIPE if os.path.isfile(DEFAULT_RECIPE) else None  # noqa: PTH113 - never raises
