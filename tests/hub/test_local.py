import pytest

from qwenstack.errors import InputError
from qwenstack.hub.local import missing_files, resolve_local
from qwenstack.loading import load_recipe


def recipe_for(folder, *names, settings=()):
    for name in names:
        (folder / name).touch()
    return load_recipe("cpu-demo", [f"model={folder}", *settings])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["my model.GGUF", "mmproj-F16.gguf", "notes.txt", "._my model.GGUF"], "my model.GGUF"),
        (["m-00002-of-00002.gguf", "m-00001-of-00002.gguf"], "m-00001-of-00002.gguf"),
    ],
)
def test_a_folder_with_one_model_becomes_that_file(tmp_path, names, expected):
    assert resolve_local(recipe_for(tmp_path, *names)).model == str(tmp_path / expected)


def test_several_models_are_listed(tmp_path):
    with pytest.raises(InputError, match="holds 2 GGUF models") as refusal:
        resolve_local(recipe_for(tmp_path, "a.gguf", "b.gguf", "mmproj.gguf"))
    assert refusal.value.findings[0].evidence == "a.gguf\nb.gguf"


def test_model_file_picks_among_several(tmp_path):
    recipe = recipe_for(tmp_path, "m-Q4_0.gguf", "m-Q8_0.gguf", settings=["model_file=q8_0"])
    assert resolve_local(recipe).model == str(tmp_path / "m-Q8_0.gguf")


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no GGUF models"):
        resolve_local(recipe_for(tmp_path, "mmproj.gguf"))


def test_a_home_path_stays_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path.parent))
    (tmp_path / "m.gguf").touch()
    recipe = resolve_local(load_recipe("cpu-demo", [f"model=~/{tmp_path.name}"]))
    assert (recipe.model, missing_files(recipe)) == (f"~/{tmp_path.name}/m.gguf", [])


def test_other_recipes_are_left_alone(tmp_path):
    for recipe in (load_recipe("cpu-demo"), load_recipe("gb10-fp8", [f"model={tmp_path}"])):
        assert (resolve_local(recipe), missing_files(recipe)) == (recipe, [])


def test_missing_parts_and_projector_are_named(tmp_path):
    recipe = recipe_for(tmp_path, "m-00002-of-00003.gguf", settings=[f"projector={tmp_path}/mmproj.gguf"])
    absent = ["m-00001-of-00003.gguf", "m-00003-of-00003.gguf", "mmproj.gguf"]
    assert missing_files(resolve_local(recipe)) == [str(tmp_path / name) for name in absent]
