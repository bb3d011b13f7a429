import pytest

from tests.sizing.gguf_maker import LLAMA_8B, QWEN3_SMALL, QWEN_27B, QWEN_35B, make_model


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Full-size models that take a few MB of disk. They are deleted, as a backup would not keep them sparse."""
    folder = tmp_path_factory.mktemp("shapes")
    designs = {"moe": QWEN_35B, "dense": QWEN_27B, "llama": LLAMA_8B, "small": QWEN3_SMALL}
    paths = {name: make_model(folder / f"{name}.gguf", design) for name, design in designs.items()}
    yield paths
    for path in paths.values():
        path.unlink()
