from pathlib import Path

import pytest

from qwenstack.errors import InputError
from qwenstack.loading import load_recipe
from qwenstack.measure.tuning.knobs import recipe_at
from qwenstack.measure.tuning.tuned_recipe import output_path, tuned_text


def test_it_says_only_what_changed():
    winner = recipe_at(load_recipe("desktop-16gb"), {"threads": "12", "cache": "q8_0/q8_0"})
    text = tuned_text("desktop-16gb", winner, Path("out.yml"))
    assert text == "version: 1\nextends: desktop-16gb\nname: desktop-16gb\nthreads: 12\n"


def test_it_loads_back_to_the_winner_from_another_folder(tmp_path):
    source, path = tmp_path / "my recipe.yml", tmp_path / "out" / "fast.yml"
    source.write_text("extends: turboquant\ncontext: 64k\n")
    path.parent.mkdir()
    settings = ["image=mirror/llama:x", "model=acme/other-GGUF", "flags.metrics=null", "env.A=$b: #c", "threads=null"]
    winner = recipe_at(load_recipe(source, settings, ["--top-k", "5"]), {"tensor_split": "11/16", "parallel": "2"})
    path.write_text(tuned_text(str(source), winner, path))
    assert load_recipe(path) == winner
    assert "../my recipe.yml" in path.read_text()


def test_no_file_is_replaced_unasked_and_a_bad_place_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a-tuned.yml").touch()
    assert output_path("a.yml", "a", None) == Path("a-tuned-2.yml")
    with pytest.raises(InputError):
        output_path("a.yml", "a", tmp_path / "no" / "b.yml")
