"""What release 0.1.0 offers stays. released/ lists it, as these tests saw it in commit 80133c7, and never changes."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from tests.rig import daemon
from tests.rig.home import move_home
from tests.rig.ports import unused_port
from tests.surface import facts
from tests.surface.tour import Tour

RELEASED = Path(__file__).with_name("released")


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
    return request.param, request.getfixturevalue(request.param)


def lost(part, today):
    today = set(today)
    if folder := os.environ.get("RECORD_SURFACE_IN"):
        Path(folder, f"{part}.txt").write_text("".join(f"{fact}\n" for fact in sorted(today)))
    released = (RELEASED / f"{part}.txt").read_text().splitlines()
    assert released
    return facts.lost(released, today)


@pytest.mark.parametrize("read", [facts.python_api, facts.command_line, facts.recipes, facts.stack_variables])
def test_nothing_released_has_gone(read):
    assert lost(read.__name__, read()) == []


def test_exit_codes_and_json_fields_stay(tour):
    part, done = tour
    assert lost(part, facts.outcomes(done)) == [], {label: result.stderr for label, (_, result) in done.items()}


def closed(schema):
    """The same schema, but one that refuses a field which it does not describe."""
    return json.loads(
        schema, object_hook=lambda node: {"additionalProperties": False} | node if "required" in node else node
    )


def test_real_output_matches_its_published_schema(tour):
    for label, (schema, result) in tour[1].items():
        if "--json" in result.args:
            validator = jsonschema.Draft202012Validator(closed((facts.ROOT / f"schemas/{schema}.json").read_text()))
            assert [error.message for error in validator.iter_errors(json.loads(result.stdout))] == [], label


def test_each_command_with_json_has_a_schema():
    commands = re.findall(r"^qwenstack (.*): --json ", "\n".join(facts.command_line()), re.MULTILINE)
    assert len(commands) > 20
    assert [name for name in commands if not (facts.ROOT / f"schemas/{name.replace(' ', '-')}.json").exists()] == []
