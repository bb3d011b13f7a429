from qwenstack.cli import output
from qwenstack.cli.options import AsJson, OptionalRecipe, SetOption, required_recipe


def command(source: OptionalRecipe = None, settings: SetOption = None, as_json: AsJson = False) -> None:
    """Pin a recipe's image, source commit and model revision."""
    from qwenstack.cli.json_outputs import Lock
    from qwenstack.loading import load_recipe
    from qwenstack.preparing.locking import lock
    from qwenstack.preparing.remembered import refuse_stack

    source, _ = required_recipe(source)
    refuse_stack(source)
    result = lock(load_recipe(source, settings or ()), source)
    is_new = result.after != result.before
    if as_json:
        output.json(Lock(lock=result.path, changed=is_new, pins=result.after))
        return
    output.table(["FIELD", "PINNED TO"], result.after.items())
    output.progress(f"Wrote {result.path}." if is_new else f"Already in {result.path}; only `upgrade` moves pins.")
