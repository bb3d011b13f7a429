import json
import pkgutil
import subprocess
import sys

import pytest

from qwenstack import load_recipe, render
from qwenstack.cli import commands
from qwenstack.recipe.builtins import builtin_names
from scripts.generate import ROOT
from tests.rig.cli import QWENSTACK


def test_render_needs_no_docker_and_gives_the_same_bytes_anywhere(run, tmp_path):
    elsewhere = {"PATH": "", "HOME": str(tmp_path), "HF_TOKEN": "planted-token", "QWENSTACK_API_KEY": "planted-key"}
    result = run("render", "gb10-fp8", env=elsewhere, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, (ROOT / "stacks/gb10.yml").read_text())
    assert result.stderr == ""


def test_render_writes_a_file_and_takes_engine_flags_after_the_dashes(run, tmp_path):
    assert run("render", "cpu-demo", "-o", tmp_path / "c.yml", "--name", "x", "--", "-c", "512").stdout == ""
    header, _, body = (tmp_path / "c.yml").read_text().partition("\nname: ")
    assert body == render(load_recipe("cpu-demo", ["context=512"], name="x")).partition("\nname: ")[2]
    assert header.endswith("qwenstack render cpu-demo --name x -o ./c.yml -- -c 512")


def test_output_is_utf_8_in_any_locale(run):
    assert "café" in run("render", "cpu-demo", "--set", "env.A=café", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_refused_render_loses_nothing(run, tmp_path):
    file = tmp_path / "mine.yml"
    file.write_text("extends: cpu-demo\n")
    for arguments in (["cpu-demo", "--set", "port=0"], [file]):
        result = run("render", *arguments, "-o", file)
        assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (2, "", False)
        assert file.read_text() == "extends: cpu-demo\n"


def test_list_and_show_speak_json(run):
    assert [recipe["name"] for recipe in json.loads(run("list", "--json").stdout)["recipes"]] == builtin_names()
    assert json.loads(run("show", "gb10-awq", "--set", "context=64k", "--json").stdout)["context"] == 65536
    failure = run("show", "nope", "--json")
    assert (failure.returncode, json.loads(failure.stdout)["findings"][0]["severity"]) == (2, "error")


def test_list_has_a_line_for_each_model_and_reference_and_all_has_every_recipe(run):
    rows = [line.split() for line in run("list").stdout.splitlines() if line]
    assert [row[0] for row in rows].count("qwen3.8-27b") == 1
    assert {row[0] for row in rows[-4:]} == {"gb10-fp8", "gb10-awq", "desktop-16gb", "turboquant"}
    assert [line.split()[0] for line in run("list", "--all").stdout.splitlines()[1:]] == builtin_names()


def test_help_names_every_command_and_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *QWENSTACK[1:], "--help"], capture_output=True, text=True
    )
    names = [module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)]
    assert [name for name in names if f"\n  {name} " not in result.stdout] == []
    assert "\nEvery day:\n  up " in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported & {"pydantic", "ruamel.yaml", "docker", "rich", "aiohttp", "asyncio"} == set()


@pytest.mark.parametrize(("typed", "offered"), [("qwenstack rend", "render"), ("qwenstack render turb", "turboquant")])
def test_the_shell_completes_commands_and_recipes(run, typed, offered):
    env = {"_QWENSTACK_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert run(env=env).stdout.split() == [offered]


def test_help_describes_the_arguments(run):
    assert "A built-in name, a YAML file" in run("render", "--help", check=True).stdout
