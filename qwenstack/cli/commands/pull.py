from qwenstack.cli import output
from qwenstack.cli.options import AsJson, RecipeArgument, Settings


def command(source: RecipeArgument, settings: Settings = None, as_json: AsJson = False) -> None:
    """Download a recipe's model into the Hugging Face cache, and print its files."""
    from qwenstack.hub.pull import pull
    from qwenstack.stack.prepare import prepare

    pulled = pull(prepare(source, settings, report=output.progress), output.progress)
    if as_json:
        output.json(pulled)
    else:
        output.data("\n".join(pulled.files))
