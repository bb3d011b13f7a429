"""The public API: load a recipe, render it, start it and stop it. docs/python.md has an example.

Names are imported on first use, which keeps the command line quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qwenstack.compose.render import render
    from qwenstack.engines import lint
    from qwenstack.errors import InputError, QwenstackError
    from qwenstack.findings import Finding
    from qwenstack.loading import load_recipe
    from qwenstack.recipe.schema import Recipe
    from qwenstack.runtime.stacks import Stack
    from qwenstack.stack.down import down
    from qwenstack.stack.status import status
    from qwenstack.stack.up import up

__all__ = [
    "Finding",
    "InputError",
    "QwenstackError",
    "Recipe",
    "Stack",
    "down",
    "lint",
    "load_recipe",
    "render",
    "status",
    "up",
]

_MODULES = {
    "Finding": "findings",
    "InputError": "errors",
    "QwenstackError": "errors",
    "Recipe": "recipe.schema",
    "Stack": "runtime.stacks",
    "down": "stack.down",
    "lint": "engines",
    "load_recipe": "loading",
    "render": "compose.render",
    "status": "stack.status",
    "up": "stack.up",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
