"""The recipe that a folder holds for commands that name none."""

import os

DEFAULT_RECIPE = "qwenstack.yml"


def folder_recipe() -> str | None:
    return DEFAULT_RECIPE if os.path.isfile(DEFAULT_RECIPE) else None  # noqa: PTH113 - never raises
