"""The check `drafts` on real vLLM, with a tiny hybrid model, multi-token prediction and the prefix cache.

No recipe may pair these two, so the containers are started by hand.
"""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest
import requests

from qwenstack.measure.checks import drafts
from qwenstack.measure.checks.suite import CheckOptions, run_checks
from qwenstack.measure.client import Client
from tests.rig import vllm
from tests.rig.hybrid import write_hybrid
from tests.rig.need import Unavailable, unavailable

pytestmark = [pytest.mark.optin, pytest.mark.vllm, pytest.mark.timeout(3600, func_only=True)]

ARGUMENTS = [
    *("/model", "--host=0.0.0.0", "--enforce-eager", "--gpu-memory-utilization=0.1", "--kv-cache-memory-bytes=256M"),
    # The real models' blocks are about this long.
    *("--block-size=2176", "--max-model-len=32768", "--max-num-batched-tokens=4096", "--max-num-seqs=4"),
    *("--enable-prefix-caching", "--enable-prompt-tokens-details"),
    "--speculative-config=" + json.dumps({"method": "mtp", "num_speculative_tokens": 2}),
]
ENVIRONMENT = {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": "1"}
INTERPRETED = {"PYTHONPATH": "/triton", "TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}
# Undoes vllm-project/vllm#51113. A prompt's chunk may then end inside a block, which is cached with too early a state.
OLD_FAULT = """
s/if end < prefill_end:/if end < last_cache_position:/
s/next_block_boundary if start % block_size != 0/& and next_block_boundary <= last_cache_position/
"""
START = """
package=$(python3 -c 'from importlib.util import find_spec; print(find_spec("vllm").submodule_search_locations[0])')
sed -i "$EDIT" "$package/v1/core/sched/scheduler.py" && exec python3 -m vllm.entrypoints.cli.main serve "$@"
"""


@contextmanager
def serving(engine, version, model, port, edit):
    environment, volumes = ENVIRONMENT | {"EDIT": edit}, [f"{model}:/model:ro"]
    try:
        if (image := vllm.vllm_image(version)) == f"qwenstack-rig/vllm:v{vllm.VERSION}":
            environment, volumes = environment | INTERPRETED, [*volumes, f"{vllm.triton_folder()}:/triton:ro"]
    except Unavailable as error:
        unavailable(str(error))
    options = {"environment": environment, "volumes": volumes, "ports": {8000: ("127.0.0.1", port)}, "shm_size": "1g"}
    container = engine.containers.run(image, ARGUMENTS, entrypoint=["sh", "-c", START, "sh"], detach=True, **options)
    try:
        while not answers(url := f"http://127.0.0.1:{port}"):
            container.reload()
            assert container.status != "exited", container.logs().decode()
            time.sleep(2)
        yield url
    finally:
        container.remove(force=True)


def answers(url):
    try:
        return requests.get(f"{url}/health", timeout=60).ok
    except requests.ConnectionError:
        return False


async def check_drafts(url):
    async with Client(url, timeout=900) as client:
        (result,) = await run_checks(client, CheckOptions(["drafts"]), print)
    return result


@pytest.mark.parametrize(
    ("version", "edit", "status"),
    [(vllm.VERSION, OLD_FAULT, "fail"), (vllm.VERSION, "", "pass"), (vllm.NEWEST, "", "pass")],
    ids=["old-fault", "usual", "newest"],
)
def test_only_a_server_that_caches_a_wrong_state_fails(engine, tmp_path, free_port, monkeypatch, version, edit, status):
    monkeypatch.setattr(drafts, "_ANSWER", 32)  # interpreted kernels are slow
    with serving(engine, version, write_hybrid(tmp_path), free_port, edit) as url:
        result = asyncio.run(check_drafts(url))
    print(result.finding)
    assert result.status == status
    assert status == "pass" or result.finding.code == "cache-changes-answer"
