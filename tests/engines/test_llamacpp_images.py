import shlex

import pytest

from qwenstack.engines import engine_for, lint
from qwenstack.facts.cuda import CudaVersion
from qwenstack.facts.host import Gpu, Host
from qwenstack.images.compatibility import cuda_findings
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import builtin_names

OFFICIAL = "ghcr.io/ggml-org/llama.cpp"
DIGEST = "@sha256:" + "0" * 64


def broken(name, *settings):
    return [finding for finding in lint(load_recipe(name, list(settings))) if finding.code == "broken-image"]


def test_no_built_in_recipe_pins_a_broken_image():
    assert not [name for name in builtin_names() if broken(name)]


def test_the_demos_build_knows_every_flag_that_it_is_given():
    recipe = load_recipe("cpu-demo")
    engine = engine_for(recipe)
    version = engine.dialect.version(recipe)
    flags = [word for word in engine.launch(recipe).argv if word.startswith("--")]
    assert version.certain and "--hf-repo" in flags and not lint(recipe)
    for spelt in flags:
        flag = engine.dialect.catalog.spellings[spelt]
        versions = (flag.names | flag.negations)[spelt].split()
        assert {"*", version.snapshot} & set(versions), spelt


@pytest.mark.parametrize(
    "image",
    [
        f"{OFFICIAL}:server-b9282",
        f"{OFFICIAL}:server-cuda13-b9282{DIGEST}",
        f"{OFFICIAL}:full-rocm-b9282",
        f"{OFFICIAL}:server-cuda-b9282-arm64",
        "mirror.example:5000/llama:server-vulkan-b9282",
    ],
)
def test_a_broken_build_warns_and_both_fixes_cure_it(image):
    (finding,) = broken("cpu-demo", f"image={image}")
    other, workaround = (word for word in shlex.split(finding.fix.replace(",", "")) if "=" in word)
    assert (finding.severity, other) == ("warning", f"image={image.removesuffix(DIGEST).replace('9282', '9265')}")
    assert not broken("cpu-demo", other) and not broken("cpu-demo", f"image={image}", workaround)


@pytest.mark.parametrize("image", [f"{OFFICIAL}:server-b92820", f"{OFFICIAL}:server", "my/own-build:b9282"])
def test_other_tags_are_not_taken_for_it(image):
    assert not broken("cpu-demo", f"image={image}")


def on_geforce(image, driver_cuda, image_cuda=None):
    host = Host(gpus=(Gpu(0, "GeForce RTX 5080", capability=120),), driver="999", driver_cuda=driver_cuda)
    return cuda_findings(load_recipe("desktop-16gb", [f"image={image}"]), host, image_cuda)


@pytest.mark.parametrize(
    ("image", "toolkit", "too_old"),
    [
        (f"{OFFICIAL}:server-cuda13-b9246", "13.1", "13.0"),
        (f"{OFFICIAL}:full-cuda13-b10438{DIGEST}", "13.3", "13.2"),
        ("mirror.example/llama:server-cuda13-b11515", "13.4", "13.3"),
        (f"{OFFICIAL}:server-cuda13-b12407", "13.5", "13.4"),
    ],
)
def test_a_cuda13_tag_has_the_toolkit_of_its_build(image, toolkit, too_old):
    assert not on_geforce(image, toolkit)
    (finding,) = on_geforce(image, too_old)
    assert finding.severity == "error" and f"built with CUDA {toolkit}" in finding.cause


@pytest.mark.parametrize("end", ["", "-b7000", "-b12098", "-b99999", "-v0.7.0"])
def test_an_unknown_build_warns_until_the_image_itself_tells(end):
    image = f"{OFFICIAL}:server-cuda13{end}"
    for driver in ("12.8", "13.1"):
        assert [finding.severity for finding in on_geforce(image, driver)] == ["warning"]
    assert not on_geforce(image, "13.1", CudaVersion(13, 1))
