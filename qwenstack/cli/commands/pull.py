from qwenstack.cli import output
from qwenstack.cli.options import AsJson, OptionalRecipe, Peers, SetOption, required_recipe


def command(
    source: OptionalRecipe = None, settings: SetOption = None, peers: Peers = None, as_json: AsJson = False
) -> None:
    """Download a recipe's model into the Hugging Face cache, and print its files."""
    from qwenstack.hub.pull import pull
    from qwenstack.preparing.prepare import prepare

    source, _ = required_recipe(source)
    recipe = prepare(source, settings, report=output.progress)
    if recipe.cluster or peers:
        from qwenstack.stack.cluster.pulling import pull_on_nodes

        pulled = pull_on_nodes(recipe, peers or (), output.progress)
    else:
        pulled = pull(recipe, output.progress)
    if as_json:
        output.json(pulled)
    else:
        output.data("\n".join(pulled.files))
