"""A launch's meaning is kept, or the change is named."""

import pytest

from qwenstack.errors import InputError
from qwenstack.findings import errors_in
from qwenstack.loading import recipe_from_data
from tests.importing.helpers import command_line, engine_service, imported, notes_of, recipe_of, rendered

FORK = "docker run --gpus all example/fork:b9999 llama-server -hf a/b"
STOCK = "docker run --gpus all ghcr.io/ggml-org/llama.cpp:server-cuda -hf a/b"
VLLM = "vllm/vllm-openai:v0.28.0"


@pytest.mark.parametrize(
    "words",
    [
        "--fit",
        "-fa",
        "--no-mmap --mlock",
        "--draft-max 16",
        "--reasoning off",
        "--lora-scaled a 0.5",
        "--novel 1 2",
        "-ot a=CPU -ot b=CPU",
        "--spec-type a:x=1,y=2 --spec-type b",
    ],
)
def test_a_forks_arguments_stay_as_written(words, tmp_path):
    line = command_line(f"{FORK} {words} --fit-margin 7 -c 64", tmp_path)
    assert line.endswith(f"--ctx-size 64 --fit-margin 7 --api-key-file /run/qwenstack/key {words}")


def test_a_missing_value_is_refused_on_the_engines_own_image():
    with pytest.raises(InputError, match="--fit needs a value"):
        imported(f"{STOCK} --fit -c 7")


def test_only_a_fork_may_have_a_cache_type_of_its_own():
    assert not errors_in(imported(f"{FORK} -ctk novel4").findings)
    assert not errors_in(imported("docker run x/vllm:v0.28.0 a/b --kv-cache-dtype novel4").findings)
    assert errors_in(imported(f"{STOCK} -ctk novel4").findings)


def test_a_secret_is_never_passed_on_as_written():
    result = imported(f"{FORK} --api-key s3cr3t-Value --novel s3cr3t-Value 2 --admin-token other-s3cr3t x")
    assert "s3cr3t" not in str(result.data) + notes_of(result)
    with pytest.raises(InputError, match="extra_args holds a key"):
        recipe_from_data({"extends": "cpu-demo", "extra_args": ["--api-key", "x"]}, "x")


def test_thinking_off_leaves_the_budget_open(tmp_path):
    assert "--reasoning off --reasoning-budget -1" in command_line(f"{STOCK} --reasoning off", tmp_path)


def test_prefix_caching_is_said_to_go_off_beside_speculation():
    flags = """a/b --speculative-config '{"method": "mtp", "num_speculative_tokens": 1}'"""
    assert "--no-enable-prefix-caching" in notes_of(imported(f"docker run {VLLM} {flags}"))
    assert "--no-enable-prefix-caching" in notes_of(imported(f"docker run vllm/vllm-openai:v0.22.1 {flags}"))


@pytest.mark.parametrize(
    ("paste", "said"),
    [
        (f"{STOCK} --no-mmap", "--load-mode none"),
        (f"{STOCK} --spec-type draft-mtp", "--spec-draft-n-max 3"),
        (f"{STOCK} -c 1 -c 2", "the last one counts"),
        (STOCK, "CUDA_DEVICE_ORDER=PCI_BUS_ID"),
        ("vllm serve a/b --quantization awq", "--dtype float16"),
        ("for d in w/*_x; do L=$d; done\nvllm serve a/b --lora-modules x=$L", "--lora-modules holds a wildcard"),
        ("llama-server -m /w/*.gguf", "--model holds a wildcard"),
        ("python3 - <<E\npatch()\nE\nvllm serve a/b", "an inline python3 script"),
        ("vllm serve a/b --config /etc/c.yaml", "/etc/c.yaml were not read"),
    ],
)
def test_changes_are_named(paste, said):
    assert said in notes_of(imported(paste))


@pytest.mark.parametrize(
    ("volume", "is_created"),
    [
        ("./k:/root/.triton", True),
        ("./k:/templates:ro", True),
        ("./k.py:/patch.py", False),
        ("{type: bind, source: ./k, target: /k}", False),
        ("{type: bind, source: ./k, target: /k, bind: {create_host_path: true}}", True),
    ],
)
def test_a_folder_that_docker_would_create_still_is(volume, is_created, tmp_path):
    data = recipe_of(f"image: {VLLM}\ncommand: a/b\nvolumes:\n  - {volume}")
    volumes = engine_service(rendered(data, tmp_path))["volumes"]
    assert [each["bind"] for each in volumes if isinstance(each, dict)] == [{"create_host_path": is_created}]


def test_a_file_mounted_over_the_models_own_moves_with_the_model():
    data = recipe_of(f"docker run -v /w:/weights -v /t.jinja:/weights/q/chat_template.jinja:ro {VLLM} /weights/q")
    assert data["container"]["mounts"] == [{"source": "/t.jinja", "target": "/models/q/chat_template.jinja"}]


def test_an_addition_that_only_a_skipped_branch_makes_is_empty():
    script = 'if [ "$X" = 1 ]; then MORE=-x; CTX=1; fi\nvllm serve a/b --served-model-name q$MORE --max-model-len $CTX'
    result = imported(script)
    assert result.data["served_names"] == ["q"]
    assert "--var CTX=VALUE" in notes_of(result)


def test_lost_steps_are_named_by_what_they_run():
    result = imported("""
        services:
          ui: {image: x/ui}
          a:
            image: x/y
            entrypoint: [bash, -c]
            command:
              - |
                set -e; shopt -s nullglob
                for p in one; do [ -f x ] || continue; bash /patch/install.sh; done
                nohup python3 -u /watch.py &
                sh -c 'pip install -U z'
                if [ -n "$$X" ]; then exec vllm serve a/b -tp 2; else exec numactl -N 0 vllm serve a/b; fi
    """)
    assert [found.cause for found in result.findings if found.code == "step-lost"] == [
        "Left out the other services: ui.",
        "The engine was started through numactl, and a recipe starts it directly.",
        "The container also ran /patch/install.sh, /watch.py, pip install z, and a recipe starts only the engine.",
    ]


def test_a_script_on_the_host_names_its_patches_and_not_its_housekeeping():
    notes = notes_of(imported("docker rm -f q\npython3 fix.py\nvllm serve a/b &\ncurl localhost\nsocat A B"))
    assert "also ran fix.py, socat A B, and" in notes


def test_an_entrypoint_of_ones_own_stays():
    data = recipe_of(f"docker run -v /e.sh:/e.sh:ro --entrypoint /e.sh {VLLM} a/b")
    assert data["container"]["entrypoint"] == ["/e.sh"]


def test_a_hub_cache_inside_another_mount_is_not_hidden(tmp_path):
    volumes = engine_service(rendered(recipe_of(f"docker run -v /big:/root/.cache {VLLM} a/b"), tmp_path))["volumes"]
    assert [volume["source"] for volume in volumes if "huggingface" in str(volume)] == ["/big/huggingface"]


@pytest.mark.parametrize(
    "paste",
    [
        "cd /w\ntmux new -d 'cd q && llama-server -m m.gguf'",
        '@echo off\npushd /w\nstart "x" cmd /k "llama-server.exe -m q\\m.gguf"',
    ],
)
def test_an_inner_shell_starts_in_the_outer_ones_folder(paste):
    assert recipe_of(paste)["model"] == "/w/q/m.gguf"


def test_the_recipe_as_data_keeps_a_flags_ones_and_zeros():
    recipe = recipe_from_data(recipe_of("vllm serve a/b -tp 1 --seed 0"), "x")
    assert recipe.flags == {"tensor-parallel-size": "1", "seed": "0"}
