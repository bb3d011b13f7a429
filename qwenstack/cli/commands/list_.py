from qwenstack.cli import output
from qwenstack.cli.options import AsJson


def command(as_json: AsJson = False) -> None:
    """List the built-in recipes."""
    from qwenstack.cli.json_outputs import RecipeList
    from qwenstack.loading import load_recipe
    from qwenstack.recipe.builtins import builtin_names

    recipes = [load_recipe(name) for name in builtin_names()]
    if as_json:
        output.json(RecipeList(recipes=recipes))
    else:
        output.table(["NAME", "PORT", "FOR"], [[recipe.name, recipe.port, recipe.description] for recipe in recipes])
