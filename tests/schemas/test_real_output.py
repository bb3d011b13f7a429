"""Every command runs for real. Its exit code is the documented one, and its JSON matches schemas/."""

import json
from pathlib import Path

import jsonschema
import pytest
import typer

from qwenstack.cli.main import build_app
from tests.rig import daemon
from tests.rig.home import move_home
from tests.rig.ports import unused_port
from tests.schemas.tour import Tour

SCHEMAS = Path(__file__).parents[2] / "schemas"
EXIT_CODES = {
    "check, nothing there": 1,
    "diagnose": 1,
    "fit, too large": 1,
    "prove, no Docker": 1,
    "restart, nothing there": 1,
    "service status": 1,
    "status, no Docker": 1,
    "verify": 1,
    "render, an unknown key": 2,
    "render, an unknown option": 2,
    "show, a wrong recipe": 2,
    "show, no such recipe": 2,
    "logs, Ctrl-C": 130,
}


@pytest.fixture(scope="module")
def without_docker(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        move_home(patch, tmp_path_factory.mktemp("home"))
        return Tour(tmp_path_factory.mktemp("tour"), patch).without_docker()


@pytest.fixture(scope="module")
def with_docker(tmp_path_factory, engine, llama_image, small_model):
    with pytest.MonkeyPatch.context() as patch, daemon.unique_stack(engine) as name:
        move_home(patch, tmp_path_factory.mktemp("home"))
        return Tour(tmp_path_factory.mktemp("tour"), patch).with_docker(name, unused_port(), llama_image, small_model)


@pytest.fixture(params=["without_docker", pytest.param("with_docker", marks=pytest.mark.docker)])
def tour(request):
    return request.getfixturevalue(request.param)


def test_each_command_exits_with_the_code_for_its_outcome(tour):
    wrong = {
        label: (result.returncode, result.stderr)
        for label, (_, result) in tour.items()
        if result.returncode != EXIT_CODES.get(label, 0)
    }
    assert wrong == {}


def closed(schema):
    """The same schema, but one that refuses a field which it does not describe."""
    return json.loads(
        schema, object_hook=lambda node: {"additionalProperties": False} | node if "required" in node else node
    )


def test_real_output_matches_its_published_schema(tour):
    for label, (schema, result) in tour.items():
        if "--json" in result.args:
            validator = jsonschema.Draft202012Validator(closed((SCHEMAS / f"{schema}.json").read_text()))
            assert [error.message for error in validator.iter_errors(json.loads(result.stdout))] == [], label


def commands_with_json(command, words=()):
    if any("--json" in parameter.opts for parameter in command.params):
        yield "-".join(words)
    for name, child in getattr(command, "commands", {}).items():
        yield from commands_with_json(child, (*words, name))


def test_each_command_with_json_has_a_schema():
    commands = list(commands_with_json(typer.main.get_command(build_app())))
    assert len(commands) > 20
    assert [name for name in commands if not (SCHEMAS / f"{name}.json").exists()] == []
