"""Where a model's figures come from."""

import json

import pytest

from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.host import MIB
from qwenstack.hub.cache import CachedRepository, model_folders
from qwenstack.hub.lookup import Models
from qwenstack.hub.on_disk import gguf_model
from tests.hub import stand_in_hub
from tests.hub.fixtures import hub
from tests.sizing.gguf_maker import Design, make_model, make_split_model
from tests.sizing.planning import bare, builtin
from tests.sizing.test_vllm import LLAMA

__all__ = ["hub"]


@pytest.fixture
def ranges(monkeypatch):
    """The byte ranges asked for. The stand-in then answers as a server without ranges does."""
    asked, serve = [], stand_in_hub._Handler._file

    def recording(handler, *arguments):
        asked.append(handler.headers["Range"])
        del handler.headers["Range"]
        return serve(handler, *arguments)

    monkeypatch.setattr(stand_in_hub._Handler, "_file", recording)
    return asked


def test_a_split_gguf_on_the_hub_is_sized_from_its_first_bytes(hub, ranges, tmp_path):
    first = make_split_model(tmp_path, Design(), 2)
    hub.publish({path.name: path.read_bytes() for path in tmp_path.iterdir()} | {"mmproj.gguf": bytes(1234)})
    hub.stall_after = 200_000  # reading on would hang
    model = Models().of(bare(stand_in_hub.REPOSITORY, projector="mmproj.gguf"))
    assert (model.tensors, model.projector_bytes) == (gguf_model(first).tensors, 1234)
    assert set(ranges) == {None, f"bytes=0-{48 * MIB - 1}"}


def test_a_checkpoint_on_the_hub_costs_only_its_config(hub, ranges):
    hub.publish({"config.json": json.dumps(LLAMA).encode(), "model.safetensors": bytes(MIB)})
    model = Models().of(builtin("datacenter-80gb", model=stand_in_hub.REPOSITORY))
    assert (model.shape.layers, model.size) == (32, pytest.approx(MIB, abs=100))
    assert hub.downloads == [("config.json", 0)]


def test_a_refusal_is_explained_and_asked_for_once(hub):
    models, recipe = Models(), bare("acme/absent")
    for _ in range(2):
        with pytest.raises(QwenstackError, match="no repository acme/absent"):
            models.of(recipe)
    assert len(hub.requests) == 1


def test_a_downloaded_file_beats_the_built_in_sizes():
    recipe, commit = builtin("cpu-demo"), "a" * 40
    assert "built-in" in Models().of(recipe).origin
    cache = CachedRepository(model_folders(recipe)[0], recipe.model)
    cache.snapshot(commit).mkdir(parents=True)
    cache.point("main", commit)
    make_model(cache.snapshot(commit) / recipe.model_file, Design(layers=3))
    assert Models().of(recipe).shape.layers == 3


@pytest.mark.parametrize(("name", "design"), [("desktop-16gb", "moe"), ("dense-27b", "dense")])
def test_built_in_shapes_equal_those_of_a_header(shapes, name, design):
    known, read = vars(Models().of(builtin(name)).shape), vars(gguf_model(shapes[design]).shape)
    names = {"architecture": "", "declared": ()}
    assert known | names == read | names


def test_a_folder_stands_for_its_one_gguf(tmp_path):
    make_model(tmp_path / "x.gguf", Design(layers=3))
    assert Models().of(bare(tmp_path)).shape.layers == 3


def test_a_remote_hosts_path_is_not_read_here(tmp_path):
    with pytest.raises(InputError, match="on the Docker host"):
        Models(files_are_here=False).of(bare(make_model(tmp_path / "x.gguf", Design())))
