import io
import json

import pytest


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
