"""A model's task is read from its own files, whatever it is called."""

import json
import re

import pytest

from qwenstack import load_recipe, render
from qwenstack.engines.weights import needed_files
from qwenstack.facts.models.purpose import purpose_of_checkpoint
from qwenstack.hub.task import task_fields
from qwenstack.preparing.hosts import Hardware
from qwenstack.preparing.prepare import prepare
from tests.hub.stand_in_hub import REPOSITORY
from tests.sizing.gguf_maker import F32, Design, metadata_of, tensors_of, write_gguf

POOLED = [{"type": "sentence_transformers.models.Transformer"}, {"type": "sentence_transformers.models.Pooling"}]
MEAN = {"task": "embed", "flags": {"pooling": "mean"}}


def gguf(path, architecture, keys=(), tensor="token_embd.weight"):
    metadata = {"general.architecture": architecture} | {f"{architecture}.{key}": value for key, value in keys}
    return write_gguf(path, metadata, {tensor: (F32, 8)})


@pytest.mark.parametrize(
    ("name", "architecture", "keys", "tensor", "fields"),
    [
        ("a", "bert", [("pooling_type", 1), ("attention.causal", False)], "token_embd.weight", {"task": "embed"}),
        ("a", "qwen3", [("pooling_type", 3)], "token_embd.weight", {"task": "embed"}),
        ("a", "qwen3", [("pooling_type", 4)], "token_embd.weight", {"task": "rerank"}),
        ("a", "bert", [("attention.causal", False)], "cls.output.weight", {"task": "rerank"}),
        ("embedder", "jina-bert-v2", [("pooling_type", 1)], "cls.weight", {"task": "rerank"}),
        ("a", "bert", [("attention.causal", False)], "token_embd.weight", MEAN),
        ("embedder", "qwen3", [], "token_embd.weight", {"flags": {"pooling": "last"}}),
        ("reranker", "qwen3", [("pooling_type", 3)], "token_embd.weight", {}),
        ("a", "dream", [("attention.causal", False)], "token_embd.weight", {}),
        ("a", "llama", [("pooling_type", 0)], "token_embd.weight", {}),
        ("a", "llama", [], "token_embd.weight", {}),
    ],
)
def test_a_ggufs_header_tells(tmp_path, name, architecture, keys, tensor, fields):
    model = gguf(tmp_path / f"{name}.gguf", architecture, keys, tensor)
    assert task_fields(load_recipe("cpu-demo", [f"model={model}"]), ask_hub=False) == fields


@pytest.mark.parametrize(
    ("config", "others", "task"),
    [
        ({"architectures": ["BertModel"]}, {}, "embed"),
        ({"architectures": ["Qwen3ForCausalLM"]}, {"modules.json": POOLED}, "embed"),
        ({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "LABEL_0"}}, {}, "rerank"),
        ({}, {"config_sentence_transformers.json": {"model_type": "CrossEncoder"}}, "rerank"),
        ({"architectures": ["BertForSequenceClassification"], "id2label": {"0": "bad", "1": "good"}}, {}, None),
        ({"architectures": ["GPT2LMHeadModel"]}, {}, None),
        ({"architectures": ["ChatGLMModel"], "auto_map": {"AutoModelForCausalLM": "own.Class"}}, {}, None),
        ({"architectures": ["Qwen3ForCausalLM"]}, {}, None),
        ({"architectures": 7, "auto_map": "x"}, {"modules.json": [None]}, None),
    ],
)
def test_a_checkpoints_files_tell(config, others, task):
    assert purpose_of_checkpoint(({"config.json": config} | others).get).task == task


def test_a_rendered_file_follows_the_model_unless_the_recipe_says_otherwise(tmp_path):
    model = gguf(tmp_path / "a.gguf", "bert", [("attention.causal", False)])
    assert re.search(r"--pooling, .?mean", render(load_recipe("cpu-demo", [f"model={model}"])))
    assert "mean" not in render(load_recipe("cpu-demo", [f"model={model}", "flags.pooling=cls"]))
    assert "--embedding" not in render(load_recipe("cpu-demo", [f"model={model}", "task=chat"]))


def test_a_hub_id_is_read_before_its_download(hub, tmp_path):
    def picked(files, tag=None):
        hub.pipeline_tag = tag
        hub.publish(files)
        return prepare(REPOSITORY, target=Hardware(["none"], "16")).served_task

    bert = {"model_type": "bert", "architectures": ["BertForMaskedLM"]}
    checkpoint = {"config.json": json.dumps(bert).encode(), "model.safetensors": b"weights"}
    assert picked({"a.gguf": gguf(tmp_path / "a.gguf", "modern-bert", [], "cls.weight").read_bytes()}) == "rerank"
    assert picked(checkpoint | {"modules.json": json.dumps(POOLED).encode()}) == "embed"
    assert picked(checkpoint, "sentence-similarity") == "embed"
    assert picked(checkpoint, "feature-extraction") == "chat"


def test_a_pick_on_a_gpu_takes_a_whole_passage_in_one_pass(tmp_path):
    design = Design()
    metadata = metadata_of(design) | {f"{design.architecture}.pooling_type": 3}
    recipe = prepare(write_gguf(tmp_path / "a.gguf", metadata, tensors_of(design)), target=Hardware(["rtx3090"], "32"))
    assert (recipe.task, recipe.context, recipe.ubatch_size, recipe.drafting) == ("embed", 2048, None, None)


def test_an_embedders_pooling_and_last_layer_are_downloaded():
    wanted = ["config.json", "1_Pooling/config.json", "2_Dense/model.safetensors", "model.safetensors"]
    assert needed_files(load_recipe("datacenter-80gb"), [*wanted, "onnx/config.json"]) == wanted
