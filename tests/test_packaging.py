"""The package works away from the checkout."""

import shutil
import subprocess

import pytest

from qwenstack import load_recipe, render
from scripts.generate import ROOT
from tests.rig.need import program

SHIPPED = ["pyproject.toml", "README.md", "LICENSE", "docker-bake.hcl", "images", "qwenstack"]


def call(*argv, cwd):
    result = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_finds_its_data_files(origin, tmp_path, monkeypatch):
    uv, source, elsewhere = program("uv"), tmp_path / "source", tmp_path / "elsewhere"
    monkeypatch.delenv("XDG_CACHE_HOME")  # so that uv finds the packages it already has
    source.mkdir()
    elsewhere.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if origin == "wheel":
        call(uv, "build", "--wheel", cwd=source)
        (package,) = source.glob("dist/*.whl")
    else:
        git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
            call(*git, *step, cwd=source)
        package = f"git+{source.as_uri()}"
    call(uv, "venv", "--python", ">=3.11", "venv", cwd=elsewhere)
    call(uv, "pip", "install", "--python", "venv", package, cwd=elsewhere)
    shutil.rmtree(source)
    for name in ("gb10-fp8", "turboquant", "qwen36-35b-16gb"):
        assert call("venv/bin/qwenstack", "render", name, cwd=elsewhere) == render(load_recipe(name))
    assert "70" in call("venv/bin/qwenstack", "build", "turboquant", "--arch", "70,86", "--print", cwd=elsewhere)
