from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson


def command(
    everything: Annotated[bool, typer.Option("--all", help="Show every recipe, as --json does.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the models that have recipes, and the reference set-ups."""
    from qwenstack.cli.json_outputs import RecipeList
    from qwenstack.listing import builtin_recipes, one_for_each_model, reference_recipes

    recipes = builtin_recipes()
    if as_json:
        output.json(RecipeList(recipes=recipes))
    elif everything:
        output.table(["NAME", "PORT", "FOR"], [[recipe.name, recipe.port, recipe.description] for recipe in recipes])
    else:
        output.table(["MODEL", "RECIPES"], one_for_each_model(recipes).items())
        output.data("")
        output.table(["REFERENCE", "FOR"], [[each.name, each.description] for each in reference_recipes(recipes)])
        output.progress("\n`qwenstack up` picks for this machine. `qwenstack list --all` describes every recipe.")
