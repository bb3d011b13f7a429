"""Real vLLM on the CPU, with a real small model."""

import json

import pytest

from tests.rig import model, vllm
from tests.rig.need import Unavailable, unavailable
from tests.rig.ports import unused_port


@pytest.fixture(scope="session")
def vllm_image(engine):
    try:
        return vllm.vllm_image()
    except Unavailable as error:
        unavailable(str(error))


@pytest.fixture(scope="session")
def recipe_file(vllm_image, tmp_path_factory):
    """Writes datacenter-80gb as a recipe of this name, cut down to a CPU and the small model."""

    def write(name, **changes):
        recipe = {
            "extends": "datacenter-80gb",
            "image": vllm_image,
            "model": str(model.small_checkpoint()),
            "served_names": ["small"],
            "port": unused_port(),
            "context": 2048,
            "parallel": 4,
            "batch_size": 4096,
            # Qwen's reasoning parser needs tokens that this model lacks.
            "flags": {"enforce-eager": True, "kv-cache-memory-bytes": "256M", "reasoning-parser": None},
            "env": {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": 1},
            "container": {"gpus": "none", "ipc": None, "shm_size": "1g"},
        }
        path = tmp_path_factory.mktemp("recipe") / f"{name}.yml"
        path.write_text(json.dumps(recipe | changes))
        return path

    return write
