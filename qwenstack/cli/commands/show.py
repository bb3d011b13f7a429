from qwenstack.cli import output
from qwenstack.cli.options import AsJson, EngineFlags, OptionalRecipe, SetOption, required_recipe


def command(
    recipe: OptionalRecipe = None, engine_flags: EngineFlags = None, settings: SetOption = None, as_json: AsJson = False
) -> None:
    """Print a recipe with `extends` and every override resolved."""
    from qwenstack.cli.json_outputs import ShownRecipe
    from qwenstack.engines import engine_for, lint
    from qwenstack.findings import errors_in
    from qwenstack.loading import recipe_text
    from qwenstack.preparing.prepare import prepare

    recipe, engine_flags = required_recipe(recipe, engine_flags)
    loaded = prepare(recipe, settings, engine_flags, report=output.progress)
    findings = lint(loaded)
    if as_json:
        argv = engine_for(loaded).launch(loaded).argv
        output.json(ShownRecipe.model_construct(**dict(loaded), argv=argv, findings=findings))
    else:
        output.data(recipe_text(loaded.to_data()), end="")
    output.findings(findings)
    raise SystemExit(2 if errors_in(findings) else 0)
