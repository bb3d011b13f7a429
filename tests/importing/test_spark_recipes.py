import pytest

from qwenstack.errors import InputError
from tests.importing.helpers import command_line, imported, notes_of, recipe_of

HEAD = "model: Qwen/Q\ncontainer: example/node:1\n"
DRAFT = '--speculative-config {"method":"dflash","model":"a/b","num_speculative_tokens":5}'


@pytest.mark.parametrize(
    ("defaults", "written"),
    [
        ("n: 5", """'{{"method": "dflash", "model": "a/b", "num_speculative_tokens": {n}}}'"""),
        ("n: 5", """'{"method": "dflash", "model": "a/b", "num_speculative_tokens": {n}}'"""),
        ("""n: 5, d: '{"method": "dflash", "model": "a/b", "num_speculative_tokens": {n}}'""", "'{d}'"),
        ("d: {method: dflash, model: a/b, num_speculative_tokens: 5}", "'{d}'"),
    ],
)
def test_placeholders_are_filled_in_either_way_of_writing_json(defaults, written, tmp_path):
    text = f"{HEAD}defaults: {{{defaults}}}\ncommand: |\n  vllm serve {{model}} \\ \n   --speculative-config {written}"
    assert DRAFT in command_line(text, tmp_path)


def test_the_settings_around_the_command_are_kept():
    data = recipe_of(
        HEAD + "name: Q Fast\nmodel_revision: abc\ndefaults: {port: 9, size: 64, served_model_name: q}\n"
        "env: {A: '{config.size}', B: '{size}'}\nexecutor_config: {shm_size: 2g, ulimit: ['memlock=-1:-1']}\n"
        "command: vllm serve {model} --port {port} --max-model-len {size}",
        size="128",
    )
    assert data == {
        "name": "q-fast",
        "engine": "vllm",
        "image": "example/node:1",
        "model": "Qwen/Q",
        "revision": "abc",
        "served_names": ["q"],
        "port": 9,
        "context": 128,
        "env": {"A": 128, "B": "{size}"},
        "container": {"ipc": "host", "shm_size": "2g", "ulimits": {"memlock": -1}, "entrypoint": ["vllm", "serve"]},
    }


def test_without_a_command_the_defaults_are_the_flags(tmp_path):
    text = (
        HEAD + "defaults: {max_model_len: 64, tensor_parallel: 1, enforce_eager: true, novel: 1, hf_overrides: {a: 1}}"
    )
    line = command_line(text, tmp_path)
    for flag in ("--max-model-len 64", "--tensor-parallel-size 1", "--enforce-eager", '--hf-overrides {"a":1}'):
        assert flag in line
    assert "no vLLM flag: novel" in notes_of(imported(text))
    data = recipe_of("model: a/b:Q8_0\nruntime: llama-cpp\ndefaults: {max_model_len: 64, n_gpu_layers: 9}")
    assert (data["engine"], data["model_file"], data["context"], data["gpu_layers"]) == ("llamacpp", "Q8_0", 64, 9)


def test_a_model_on_disk_is_the_hosts():
    assert recipe_of("model: /nfs/q\ncontainer: x/y\ncommand: vllm serve {model}")["model"] == "/nfs/q"


def test_what_the_launcher_does_besides_is_named():
    notes = notes_of(
        imported(
            "container: vllm-node\nmods: [mods/fix-template]\npre_exec: [pip install z]\nbuild_args: [--tf5]\n"
            "defaults: {tp: 2}\ncommand: vllm serve a/b -tp {tp} --seed {seed}"
        )
    )
    for said in ("mods/fix-template", "pip install z", "build_args", "over 2 Sparks", "vllm-node is", "--var seed="):
        assert said in notes


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "runtime: sglang\ncommand: sglang serve --model-path {model}", "for sglang"),
        (HEAD + "runtime: atlas", "for atlas"),
        ("include: base\ndefaults: {port: 1}", "sparkrun export recipe"),
    ],
)
def test_refusals_say_why(text, said):
    with pytest.raises(InputError, match=said):
        imported(text)
