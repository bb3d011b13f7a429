"""The committed Compose files, as real Compose reads them, against the set-ups that they reproduce."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qwenstack import load_recipe, render
from qwenstack.engines import engine_for
from qwenstack.loading import with_changes
from qwenstack.redaction import looks_secret
from tests.compose.config import compose_config

STACKS = Path(__file__).parents[2] / "stacks"
HOME = str(Path.home())
ALL_GPUS = [{"driver": "nvidia", "count": -1, "capabilities": ["gpu"]}]
GGUF = "--hf-repo unsloth/Qwen3.6-35B-A3B-GGUF --hf-file Qwen3.6-35B-A3B-UD-Q4_K_M.gguf --no-mmproj "
GGUF += "--api-key-file /run/qwenstack/key "
MTP = '--speculative-config {"method":"mtp","num_speculative_tokens":2} '
PARSERS = (
    "--enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3 "
    "--enable-prompt-tokens-details --host 0.0.0.0 --port 8000 --middleware qwenstack_guard.RequireKey "
)
TEMPLATE = "--chat-template-file /etc/qwenstack/qwen3.6.jinja "
SETUPS = {
    "gb10": (
        "vllm/vllm-openai:v0.28.0",
        8888,
        f"Qwen/Qwen3.6-35B-A3B-FP8 --served-model-name qwen3.6-35b-a3b {PARSERS}--attention-backend flashinfer "
        "--max-model-len 262144 --gpu-memory-utilization 0.7069 --kv-cache-dtype fp8 --max-num-seqs 20 "
        "--allowed-media-domains none.invalid --max-num-batched-tokens 32768 --enable-prefix-caching",
    ),
    "gb10-awq": (
        "vllm/vllm-openai:v0.28.0",
        8000,
        "cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit --served-model-name cyankiwi/Qwen3.6-35B-A3B-AWQ-4bit qwen3.6-35b-a3b "
        f"{PARSERS}{MTP}--max-model-len 262144 --gpu-memory-utilization 0.65 "
        '--enforce-eager --language-model-only --default-chat-template-kwargs {"enable_thinking":true} '
        "--no-enable-prefix-caching",
    ),
    "gb10-nvfp4": (
        "vllm/vllm-openai:v0.28.0",
        8888,
        f"nvidia/Qwen3.6-35B-A3B-NVFP4 --served-model-name qwen3.6-35b-a3b {PARSERS}--kv-cache-dtype fp8 "
        "--attention-backend flashinfer --moe-backend marlin --gpu-memory-utilization 0.5 --max-model-len 262144 "
        "--max-num-seqs 8 --max-num-batched-tokens 8192 --enable-prefix-caching --async-scheduling "
        "--allowed-media-domains none.invalid --load-format fastsafetensors",
    ),
    "desktop-16gb": (
        "ghcr.io/ggml-org/llama.cpp:server-cuda-b12407",
        8033,
        f"{GGUF}{TEMPLATE}"
        "--alias qwen3.6-35b-a3b --host 0.0.0.0 --port 8080 --ctx-size 128000 --fit on --fit-ctx 128000 "
        "--fit-target 1536 --parallel 1 --flash-attn on --load-mode mlock --batch-size 2048 --ubatch-size 2048 "
        "--threads 10 --threads-batch 10 --cache-type-k q8_0 --cache-type-v q8_0 --reasoning-budget -1 "
        '--chat-template-kwargs {"preserve_thinking":true} --temp 0.6 --top-p 0.95 --top-k 20 --min-p 0 '
        "--presence-penalty 0 --repeat-penalty 1.0",
    ),
    "turboquant": (
        "thetom-llama-cpp-turboquant:cuda-server",
        18084,
        f"{GGUF}{TEMPLATE}"
        "--alias qwen36-35b-a3b --host 0.0.0.0 --port 8080 --n-gpu-layers 999 --ctx-size 131072 --parallel 1 "
        "--batch-size 2048 --ubatch-size 512 --threads 12 --threads-batch 12 --flash-attn on --split-mode layer "
        "--tensor-split 10,16 --main-gpu 0 --kv-unified --spec-type none --reasoning off --reasoning-budget 0 --mlock "
        "--cache-type-k q8_0 --cache-type-v turbo3 --metrics --temp 0.7 --top-p 0.8 --top-k 20 --min-p 0 "
        "--presence-penalty 1.5 --repeat-penalty 1.0",
    ),
}


def service_of(stack, **variables):
    return compose_config((STACKS / f"{stack}.yml").read_text(), **variables)["services"]["engine"]


def grouped(argv):
    return sorted(" ".join(argv).split(" --")[1:]), argv[0]


def ports_of(service):
    return [(port["host_ip"], int(port["published"]), port["target"]) for port in service["ports"]]


@pytest.mark.parametrize("file", sorted(STACKS.glob("*.yml")), ids=lambda file: file.stem)
def test_every_file_is_valid_pinned_and_rotates_its_log(file):
    service = service_of(file.stem, **dict.fromkeys(re.findall(r"\$\{(\w+):\?", file.read_text()), "1"))
    assert service.get("pull_policy") == "never" or any(c.isdigit() for c in service["image"].rpartition(":")[2])
    assert service["logging"]["options"] == {"max-size": "20m", "max-file": "3"}
    assert service["restart"] == "unless-stopped"
    assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}


@pytest.mark.parametrize("stack", SETUPS)
def test_each_set_up_has_exactly_its_image_port_and_flags(stack):
    image, port, line = SETUPS[stack]
    service = service_of(stack)
    assert service["image"] == image
    assert ports_of(service) == [("127.0.0.1", port, 8000 if "vllm" in image else 8080)]
    assert grouped(service["command"]) == grouped(line.split())
    assert service["deploy"]["resources"]["reservations"]["devices"] == ALL_GPUS
    assert "runtime" not in service


@pytest.mark.parametrize("stack", ["gb10", "gb10-awq", "gb10-nvfp4"])
def test_the_spark_container(stack):
    service = service_of(stack, HF_TOKEN="from-the-shell")
    assert (service["ipc"], int(service["shm_size"])) == ("host", 64 << 30)
    assert service["ulimits"] == {"memlock": -1, "stack": 67108864}
    assert int(service["deploy"]["resources"]["limits"]["memory"]) == 100 << 30
    hub, *kernels, _key = service["volumes"]
    assert (hub["source"], hub["target"]) == (f"{HOME}/.cache/huggingface/hub", "/root/.cache/huggingface/hub")
    assert all(volume["source"].startswith(f"{HOME}/.cache/qwenstack-kernels/") for volume in kernels)
    assert {name: value for name, value in service["environment"].items() if value} == {
        "NVIDIA_VISIBLE_DEVICES": "all",
        "HF_TOKEN": "from-the-shell",
        "CUDA_MANAGED_FORCE_DEVICE_ALLOC": "1",
        "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
        "VLLM_MARLIN_USE_ATOMIC_ADD": "1",
        "TRITON_PTXAS_PATH": "/usr/local/cuda/bin/ptxas",
        "OMP_NUM_THREADS": "4",
        "VLLM_NO_USAGE_STATS": "1",
        "PYTHONPATH": "/etc/qwenstack",
        "TRITON_CACHE_DIR": "/root/.triton/cache",
    }
    assert service["healthcheck"].pop("test")[2:4] == ["/etc/qwenstack/watch.sh", "600"]
    assert (service["healthcheck"]["interval"], service["healthcheck"]["retries"]) == ("30s", 3)


@pytest.mark.parametrize("stack", ["desktop-16gb", "turboquant"])
def test_the_llama_container(stack):
    service = service_of(stack)
    assert (service["cap_add"], service["ulimits"]) == (["IPC_LOCK"], {"memlock": -1})
    assert service["environment"]["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert service.get("pull_policy") == ("never" if stack == "turboquant" else None)


@pytest.mark.parametrize("name", ["gb10-fp8", "desktop-16gb"])
def test_a_file_is_short_and_the_same_in_every_home(name, monkeypatch):
    text = render(load_recipe(name))
    assert text.partition("\nservices:\n")[2].partition("\nconfigs:\n")[0].count("\n") <= 100
    recipe = load_recipe(name, ["addons=webui,monitoring,proxy", f"chat_template={HOME}/t.jinja"])
    assert max(map(len, (text := render(recipe)).splitlines())) <= 160
    monkeypatch.setenv("HOME", "/elsewhere")
    assert render(recipe) == text


def test_the_demo_asks_for_nothing_special():
    assert not {"deploy", "ulimits", "cap_add", "ipc", "build"} & service_of("cpu-demo").keys()


def test_the_two_nodes_differ_only_in_rank_and_address():
    head, worker = (service_of(f"gb10-pair-node{node}", QWENSTACK_FIREWALLED="1") for node in (0, 1))
    assert set(grouped(head["command"])[0]) ^ set(grouped(worker["command"])[0]) == {
        "node-rank 0",
        "node-rank 1",
        "headless",
        "middleware qwenstack_guard.RequireKey",
    }
    assert [node["environment"]["VLLM_HOST_IP"] for node in (head, worker)] == ["192.168.100.10", "192.168.100.11"]
    assert (worker["network_mode"], worker["healthcheck"]["test"][2:]) == (
        "host",
        ["/etc/qwenstack/follow.sh", "29501"],
    )
    assert worker["devices"][0]["source"] == "/dev/infiniband"


@pytest.mark.parametrize("bind", ["0.0.0.0", "::1"])
def test_variables_change_port_address_key_and_model_folder(bind):
    variables = {"QWENSTACK_PORT": "9", "QWENSTACK_BIND": bind, "QWENSTACK_MODELS": "/big", "QWENSTACK_API_KEY": "k"}
    service = service_of("turboquant", **variables)
    assert ports_of(service) == [(bind, 9, 8080)]
    assert (service["volumes"][0]["source"], service["environment"]["LLAMA_API_KEY"]) == ("/big/hub", "k")


@pytest.mark.parametrize("folder", ["/my models", "/a$b/${c}", "/x:y,z", "/été's #1"])
def test_a_local_model_is_mounted_read_only_and_never_created(folder):
    text = render(load_recipe("turboquant", [f"model={folder}/m.gguf"]))
    volume, _key = compose_config(text)["services"]["engine"]["volumes"]
    assert (volume["source"].replace("$$", "$"), volume["read_only"]) == (f"{folder}/m.gguf", True)
    assert not volume.get("bind", {"create_host_path": False})["create_host_path"]


@pytest.mark.parametrize(("variable", "folder"), [("QWENSTACK_MODELS", "/own"), ("QWENSTACK_MODEL_FOLDER", "/big")])
def test_only_its_own_variable_moves_a_local_model(variable, folder):
    text = render(load_recipe("turboquant", ["model=/own/m.gguf"]))
    assert (
        compose_config(text, **{variable: "/big"})["services"]["engine"]["volumes"][0]["source"] == f"{folder}/m.gguf"
    )


def test_a_later_part_of_a_split_model_stands_for_the_first():
    assert "m-00001-of-00003.gguf" in render(load_recipe("turboquant", ["model_file=m-00002-of-00003.gguf"]))


def test_a_required_key_stops_plain_compose_when_it_is_empty():
    text = render(load_recipe("gb10-awq", ["require_api_key=true"]))
    with pytest.raises(AssertionError, match="needs an API key"):
        compose_config(text, QWENSTACK_API_KEY="")


TEXT = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20),
    st.text("$${}'\"\\ \n\t#:-~!&*%é\u2028\x85\ufeff", max_size=12),
).filter(lambda text: not looks_secret(text))


@settings(max_examples=25)
@given(st.lists(TEXT, min_size=20, max_size=20))
@example(
    [
        "$HOME",
        "${X:?no}",
        "$$",
        '{"a": "b c"}',
        "",
        "yes",
        "1e3",
        "0x1F",
        "null",
        "~",
        "12:30",
        "a: b",
        "x #y",
        "2001-01-01",
    ]
)
def test_any_text_survives_composes_own_parser(texts):
    changes = {
        "flags": {f"flag{index}": text for index, text in enumerate(texts)},
        "env": {f"V{index}": text for index, text in enumerate(texts)},
        "description": "".join(texts),
    }
    service = compose_config(render(with_changes(load_recipe("cpu-demo"), changes)))["services"]["engine"]
    # `config` prints a file that can be read again, so its dollar signs are doubled.
    doubled = [text.replace("$", "$$") for text in texts]
    assert service["command"][:-2][-2 * len(texts) :][1::2] == doubled
    assert [service["environment"][name] for name in changes["env"]] == doubled


def test_real_llama_server_takes_every_flag_of_the_desktop_recipe(llama_image):
    def complaint(*flags):
        recipe = load_recipe("desktop-16gb", [f"image={llama_image}", "repair_template=false"], flags)
        # llama-server reads its flags in order, so it reaches --version only if it took all before it.
        argv = [*engine_for(recipe).launch(recipe).argv, "--version"]
        result = subprocess.run(["docker", "run", "--rm", "--network=none", llama_image, *argv], capture_output=True)
        return result.returncode and json.dumps(result.stderr.decode())

    assert not complaint()
    assert "invalid argument" in complaint("--no-such-flag")
