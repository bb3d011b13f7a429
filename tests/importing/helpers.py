from textwrap import dedent

from ruamel.yaml import YAML

from qwenstack.compose.render import render
from qwenstack.importing.command import import_text
from qwenstack.importing.reading import Reading
from qwenstack.loading import load_recipe, recipe_text


def imported(text, source="paste.txt", folder=None, pick=None, **given):
    return import_text(dedent(text).removeprefix("\n"), Reading(source, folder, given), pick)


def recipe_of(text, **options):
    return imported(text, **options).data


def notes_of(result):
    return "\n".join(map(str, result.findings))


def reloaded(data, folder):
    """The recipe as a user would get it: printed, saved and loaded again."""
    path = folder / "imported.yml"
    path.write_text(recipe_text(data), encoding="utf-8")
    return load_recipe(path)


def engine_service(text):
    return YAML(typ="safe").load(text)["services"]["engine"]


def command_line(text, folder, **options):
    """The engine's arguments in the Compose file of the imported recipe."""
    command = engine_service(rendered(recipe_of(text, **options), folder))["command"]
    return " ".join(command).replace("$$", "$")


def rendered(data, folder):
    return render(reloaded(data, folder))
