"""Arguments that several commands share."""

from typing import Annotated

import typer

from qwenstack.recipe.builtins import builtin_names


def _complete_recipe(incomplete: str) -> list[str]:
    from pathlib import Path

    folder, slash, _ = incomplete.rpartition("/")
    files = [folder + slash + path.name for path in Path(folder + slash).glob("*.y*ml")]
    return [name for name in [*builtin_names(), *files] if name.startswith(incomplete)]


def _complete_stack(incomplete: str) -> list[str]:
    from qwenstack.state.paths import state_dir

    return sorted({path.name for path in state_dir().glob("stacks/*/*") if path.name.startswith(incomplete)})


_RECIPE = typer.Argument(metavar="RECIPE", help="A built-in name or a YAML file.", autocompletion=_complete_recipe)

RecipeArgument = Annotated[str, _RECIPE]
OptionalRecipe = Annotated[str | None, _RECIPE]
StackArgument = Annotated[
    str | None,
    typer.Argument(metavar="[STACK]", help="Needed only when there are several.", autocompletion=_complete_stack),
]
EngineFlags = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ENGINE FLAGS]", help="Passed to the engine.", show_default=False)
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe field; repeats.")
]
StackName = Annotated[str | None, typer.Option("--name", help="The stack's name; by default the recipe's.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Addons = Annotated[
    list[str] | None, typer.Option("--with", metavar="ADDONS", help="Services to add: webui, monitoring, proxy.")
]
Node = Annotated[int | None, typer.Option("--node", min=0, help="Which machine of a cluster recipe this is.")]
