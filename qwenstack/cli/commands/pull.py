from qwenstack.cli import output
from qwenstack.cli.options import AsJson, OptionalRecipe, SetOption, required_recipe


def command(source: OptionalRecipe = None, settings: SetOption = None, as_json: AsJson = False) -> None:
    """Download a recipe's model into the Hugging Face cache, and print its files."""
    from qwenstack.hub.pull import pull
    from qwenstack.preparing.prepare import prepare

    source, _ = required_recipe(source)
    pulled = pull(prepare(source, settings, report=output.progress), output.progress)
    if as_json:
        output.json(pulled)
    else:
        output.data("\n".join(pulled.files))
