"""Real vLLM with an embedder, a reranker and a model that sees, each named by its Hub id alone."""

import base64
import json

import numpy as np
import pytest
import requests

from qwenstack.measure.images import coloured_square
from tests.rig.addons import addon_images
from tests.rig.encoders import REPOSITORIES, small_encoder
from tests.rig.ports import unused_port
from tests.vllm.test_recovery import FREEZE

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(1800, func_only=True)]
KEY = "a-key-for-other-tasks"
HEADERS = {"Authorization": f"Bearer {KEY}"}
ONE_THREAD = ["env.VLLM_CPU_OMP_THREADS_BIND=nobind", "env.OMP_NUM_THREADS=1"]


@pytest.fixture
def up(run):
    def start(model, name, *settings):
        port = unused_port()
        options = [f"--set={setting}" for setting in [*settings, f"port={port}"]]
        started = run("up", model, "--name", name, *options, env={"QWENSTACK_API_KEY": KEY}, timeout=1200)
        assert started.returncode == 0, started.stderr
        return f"http://127.0.0.1:{port}/v1"

    return start


def results_of(run, *options):
    checked = run("check", *options, "--json", "--timeout=400", timeout=900)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    print(checked.stderr)
    return {result["name"]: result["status"] for result in json.loads(checked.stdout)["checks"]}


def vector_from(url):
    answer = requests.post(f"{url}/embeddings", json={"input": "Bees make honey."}, headers=HEADERS, timeout=60)
    return answer.json()["data"][0]["embedding"]


def test_an_embedder_gives_the_vectors_that_llamacpp_gives(run, up, vllm_image, llama_image, stack_name):
    url = up(REPOSITORIES["embed"], stack_name, f"image={vllm_image}", *ONE_THREAD)
    assert results_of(run, stack_name) == {"embed": "pass"}
    assert "pp64 tg0" in run("bench", stack_name, "--quick", "--prompt", "64", "--concurrency", "1").stdout
    # Without the repository's pooling module, vLLM would take the first token's vector for the mean of all.
    other = up(small_encoder("embed"), f"{stack_name}-gguf", f"image={llama_image}", "threads=1")
    print(cosine := np.dot(vector_from(url), vector_from(other)))
    assert cosine > 0.999


def test_a_reranker_orders_a_pair_and_its_hang_is_seen(run, up, engine, vllm_image, stack_name):
    url = up(REPOSITORIES["rerank"], stack_name, f"image={vllm_image}", *ONE_THREAD)
    assert results_of(run, stack_name) == {"rerank": "pass"}
    assert "pp64 tg0" in run("bench", stack_name, "--quick", "--prompt", "64", "--concurrency", "1").stdout
    (container,) = engine.containers.list(filters={"name": stack_name})
    health_check = container.attrs["Config"]["Healthcheck"]["Test"]
    probe = health_check[health_check.index("python3") :]
    with requests.Session() as waiting_client:
        waiting_client.get(f"{url}/models", timeout=60)
        assert container.exec_run(probe).exit_code == 0
    container.exec_run(["bash", "-c", FREEZE])
    container.exec_run(["touch", "/tmp/qwenstack-unanswered"])
    container.exec_run(probe)  # which may still see the counters move
    assert container.exec_run(probe).exit_code == 124


def test_a_model_sees_beside_both_encoders(run, up, engine, base_image, vllm_image, llama_image, stack_name, tmp_path):
    addons = ["addons=embeddings,rerank", f"addon_images.proxy={addon_images(engine, base_image)['proxy']}"]
    for addon, task in {"embeddings": "embed", "rerank": "rerank"}.items():
        addons += [f"addon_images.{addon}={llama_image}", f"addon_models.{addon}={small_encoder(task)}"]
    few_tiles = 'flags.mm-processor-kwargs={"size": {"longest_edge": 1024}}'  # the usual 17 take a CPU minutes
    url = up("HuggingFaceTB/SmolVLM-256M-Instruct", stack_name, f"image={vllm_image}", few_tiles, *ONE_THREAD, *addons)
    (image := tmp_path / "a.png").write_bytes(base64.b64decode(coloured_square((0, 0, 255), 64).partition(",")[2]))
    question = ["What colour is this image?", "--image", image, "--max-tokens=12"]
    said = run("chat", stack_name, *question, "--timeout=400", timeout=900)
    print(said.stdout)
    assert "blue" in said.stdout.lower(), said.stderr
    assert results_of(run, stack_name, "--only=image") == {"image": "pass"}
    pair = {"query": "What do bees make?", "documents": ["Paris is in France.", "Bees make honey."]}
    ranked = requests.post(f"{url}/rerank", json=pair, headers=HEADERS, timeout=60).json()["results"]
    assert (len(vector_from(url)), [each["index"] for each in ranked]) == (384, [1, 0])
