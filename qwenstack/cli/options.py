"""Arguments that several commands share."""

from typing import Annotated

import typer

from qwenstack.errors import InputError
from qwenstack.recipe.builtins import named_recipes
from qwenstack.recipe.default import DEFAULT_RECIPE, folder_recipe


def _complete_recipe(incomplete: str) -> list[str]:
    from pathlib import Path

    folder, slash, _ = incomplete.rpartition("/")
    files = [folder + slash + path.name for path in Path(folder + slash).glob("*.y*ml")]
    return [name for name in [*named_recipes(), *files, *_complete_stack(incomplete)] if name.startswith(incomplete)]


def _complete_stack(incomplete: str) -> list[str]:
    from qwenstack.state.paths import state_dir

    return sorted({path.name for path in state_dir().glob("stacks/*/[a-z0-9]*/") if path.name.startswith(incomplete)})


def recipe_or_default(recipe: str | None, engine_flags: list[str] | None = None) -> tuple[str | None, list[str]]:
    """The recipe that is named, or else this folder's, and the engine's flags."""
    if recipe and recipe.startswith("-") and recipe != "-":  # `up -- -c 4096` names no recipe
        return folder_recipe(), [recipe, *(engine_flags or [])]
    return folder_recipe() if recipe is None else recipe, engine_flags or []


def required_recipe(recipe: str | None, engine_flags: list[str] | None = None) -> tuple[str, list[str]]:
    recipe, engine_flags = recipe_or_default(recipe, engine_flags)
    if recipe is None:
        raise InputError(
            f"No recipe is named, and this folder has no {DEFAULT_RECIPE}.",
            "Name a built-in recipe (`qwenstack list`), a file or a stack, or let `qwenstack init` write one.",
        )
    return recipe, engine_flags


OptionalRecipe = Annotated[
    str | None,
    typer.Argument(
        metavar="[RECIPE]",
        help=f"A built-in name, a YAML file, a stack, or a model by Hub id or path; by default ./{DEFAULT_RECIPE}.",
        autocompletion=_complete_recipe,
    ),
]
StackArgument = Annotated[
    str | None,
    typer.Argument(metavar="[STACK]", help="Needed only when there are several.", autocompletion=_complete_stack),
]
EngineFlags = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ENGINE FLAGS]", help="Passed to the engine.", show_default=False)
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe field; repeats.")
]
StackName = Annotated[str | None, typer.Option("--name", help="The stack's name; by default the recipe's.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Addons = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="ADDONS", help="Services to add: webui, monitoring, proxy, embeddings, rerank."),
]
NodeOption = Annotated[int | None, typer.Option("--node", min=0, help="Which machine of a cluster recipe this is.")]
Peers = Annotated[
    list[str] | None,
    typer.Option("--peer", metavar="[USER@]HOST", help="A cluster's other machine, by ssh; the stack remembers it."),
]
