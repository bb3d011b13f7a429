import io
import json

import pytest

from qwenstack import lint, load_recipe, render
from qwenstack.building.contents import version_from
from qwenstack.building.verify import with_version_of_image
from qwenstack.facts.targets import target_named
from qwenstack.images.helptext import parse_help
from qwenstack.runtime.daemon import connect
from tests.images.fatbins import MACHINE_CODE, PTX, bundle
from tests.rig.tools import call


def verify(run, *arguments):
    done = run("verify", "--json", *arguments)
    return done.returncode, json.loads(done.stdout)["findings"]


def test_stock_llama_cpp_has_no_turbo_types(run, llama_image):
    done = run("verify", llama_image)
    assert done.returncode == 1
    assert "does not take turbo2, turbo3, turbo4 for the V cache" in done.stdout and "q8_0" in done.stdout


def test_a_recipes_flags_against_stock_llama_cpp(run, llama_image):
    assert verify(run, llama_image, "--recipe", "desktop-16gb") == (0, [])
    exit_code, findings = verify(run, llama_image, "--recipe", "turboquant")
    assert (exit_code, [finding["code"] for finding in findings]) == (1, ["unsupported-value"])
    assert "turbo3" in findings[0]["cause"]


def test_a_recipes_flags_against_vllm(run, bases, tmp_path):
    recipe = tmp_path / "half.yml"
    recipe.write_text("extends: gb10-awq\nflags: {dtype: float16}\n")
    exit_code, findings = verify(run, bases["vllm"], "--recipe", recipe)
    said = " ".join(finding["cause"] for finding in findings)
    assert exit_code == 1 and "--enforce-eager" in said and "'float16' for --dtype" in said
    assert "--max-model-len" not in said


@pytest.mark.parametrize(
    ("library", "code"), [("libcuda.so.1", "driver-library-missing"), ("libcufft.so.11", "image-library-missing")]
)
def test_a_missing_library_is_not_a_missing_feature(run, engine, bases, tag, library, code):
    dockerfile = f"""
        FROM {bases["devel"]}
        RUN echo 'int main() {{}}' | gcc -x c - -o /server -Wl,--no-as-needed -L. -l:{library} && rm {library}
        ENTRYPOINT ["/server"]
    """
    engine.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag=tag, forcerm=True)
    exit_code, findings = verify(run, tag)
    if library == "libcuda.so.1" and findings[0]["code"] == "image-does-not-start":
        pytest.skip("this Docker host supplies a real driver library")
    assert (exit_code, [finding["code"] for finding in findings]) == (1, [code])


def test_an_image_that_is_not_there(run, tag):
    exit_code, findings = verify(run, tag)
    assert (exit_code, findings[0]["code"]) == (1, "image-missing")


def test_architectures_are_read_from_the_files_whatever_the_labels_say(run, llama_image, tag, tmp_path):
    (tmp_path / "libggml-cuda.so.0.9").write_bytes(bundle((MACHINE_CODE, 70), (MACHINE_CODE, 86), (PTX, 86)))
    (tmp_path / "libcudart.so.12.8.90").touch()
    dockerfile = f"FROM {llama_image}\nLABEL io.qwenstack.cuda.architectures=120\nCOPY lib* /opt/elsewhere/"
    (tmp_path / "Dockerfile").write_text(dockerfile)
    call("docker", "buildx", "build", "--load", "--tag", tag, tmp_path)
    found = json.loads(run("verify", "--json", tag, "--recipe", "cpu-demo").stdout)
    assert (found["architectures"], found["ptx_architectures"], found["cuda_version"]) == ([70, 86], [86], "12.8")


@pytest.mark.parametrize(
    ("told", "listed", "version"),
    [
        ("version: 0.9.1 (build 12407, commit f5e6915)", "--load-mode MODE", "b12407"),
        ("version: 9246 (871b0b7)", "--no-mmap", "b9246"),
        ("version: 0 (unknown)", "--load-mode MODE\n--moe-cache-mib N", "b12651?"),
        ("version: 1 (3c585b3)", "--no-mmap\n--mlock", "b9222?"),
        ("version: 9079 (69d8e4b)", "--cache-type-v TYPE  allowed values: f16, turbo3", "turboquant"),
        ("version: 9500 (1234567)", "--cache-type-v TYPE  allowed values: f16, turbo3", "turboquant?"),
    ],
)
def test_the_version_by_what_the_server_tells_and_takes(told, listed, version):
    assert version_from("llamacpp", told, parse_help(listed)) == version


def test_an_image_whose_name_tells_no_version_is_asked(engine, llama_image, tag):
    engine.images.get(llama_image).tag(tag)
    recipe = load_recipe("qwen36-35b-16gb", [f"image={tag}"])
    assert "--load-mode" in render(recipe)
    assert "--no-mmap" in render(with_version_of_image(recipe, connect()))


def test_our_own_tags_tell_their_version():
    recipe = load_recipe("desktop-16gb", [f"image={target_named('llamacpp').tag}"])
    assert "--load-mode" in render(recipe) and "--no-mmap" not in render(recipe)
    assert "unknown-version" not in [finding.code for finding in lint(recipe)]
