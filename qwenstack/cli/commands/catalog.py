from typing import Annotated

import typer

from qwenstack.cli import output
from qwenstack.cli.options import AsJson

command = typer.Typer(
    help="Get newer models, recipes and images from a catalog.", no_args_is_help=True, rich_markup_mode=None
)

Agree = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="Allow what a refusal listed, by the code that it showed.")
]


@command.command()
def add(
    source: Annotated[str, typer.Argument(help="A folder, a git repository, or the URL of a catalog.yml.")],
    agree: Agree = None,
) -> None:
    """Check a catalog, and keep a copy of it."""
    from qwenstack.preparing.catalogs.store import add_catalog

    add_catalog(source, output.progress, agree or ())


@command.command()
def update(name: Annotated[str | None, typer.Argument(help="By default, all.")] = None, agree: Agree = None) -> None:
    """Read catalogs from their sources again. No stack changes."""
    from qwenstack.preparing.catalogs.store import update_catalogs

    update_catalogs(name, output.progress, agree or ())


@command.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show where each catalog is from, and how old it is."""
    from qwenstack.preparing.catalogs.store import list_catalogs

    listed = list_catalogs()
    if as_json:
        output.json(listed)
    else:
        rows = [[c.name, len(c.models), len(c.recipes), len(c.images), c.age, c.origin] for c in listed.catalogs]
        output.table(["NAME", "MODELS", "RECIPES", "IMAGES", "AGE", "FROM"], rows)


@command.command()
def remove(name: Annotated[str, typer.Argument(help="As `catalog list` shows it.")]) -> None:
    """Forget a catalog. No stack changes."""
    from qwenstack.preparing.catalogs.store import remove_catalog

    remove_catalog(name, output.progress)
