"""A cold CUDA build of llama.cpp: our Dockerfile's commands against those of the source's own. Target: at most 0.6.

    python benchmarks/cuda_build.py LLAMA_CPP_SOURCE --arch 90 [--model GGUF]

Needs the CUDA toolkit, cmake, ninja, ccache and pkill, but no GPU and no Docker: both sets of commands are read from
the Dockerfiles and run here, in turns. Neither build fetches the web UI. The two builds' GPU machine code is then
compared, and with a model, llama-bench compares their speed, on a GPU if there is one.
"""

import argparse
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from inference_speed import compare_speed
from kernels import compare_kernels
from turns import Job, take_turns

OUR_DOCKERFILE = Path(__file__).resolve().parent.parent / "images/llamacpp/Dockerfile"
NO_UI = "-DLLAMA_USE_PREBUILT_UI=OFF"
TARGET = 0.6
BASELINE_TURN_SECONDS = 20


def stage_commands(dockerfile: Path, stage: str) -> tuple[list[str], dict[str, str]]:
    """A stage's RUN commands and the defaults of its arguments."""
    text = re.sub(r"(?m)^\s*#.*\n", "", dockerfile.read_text()).replace("\\\n", "")
    body = next(part for part in re.split(r"(?m)^FROM ", text) if re.match(rf"\S+ AS {stage}\n", part))
    return re.findall(r"(?m)^RUN (?:--mount=\S+)?(.*)", body), dict(re.findall(r"(?m)^ARG (\w+)=(.*)", body))


def build_job(source: Path, folder: Path, commands: list[str], variables: dict[str, str], turn_seconds: float) -> Job:
    if folder.exists():
        raise SystemExit(f"{folder} holds an earlier build. Delete it.")
    tree = shutil.copytree(source, folder / "src", ignore=shutil.ignore_patterns(".git"))
    environment = os.environ | variables | {"HOME": str(folder)}  # an empty compiler cache
    script = " && ".join(shlex.join(["sh", "-c", command]) for command in commands)
    return Job(script, tree, environment, folder / "build.log", turn_seconds)


def print_size(name: str, files: list[Path]) -> None:
    size = sum(file.stat().st_size for file in files if not file.is_symlink())
    print(f"{name:40} {size / 1e6:6.1f} MB", flush=True)


def measure(source: Path, architectures: list[str], model: Path | None, work: Path) -> None:
    commands = [line for line in stage_commands(source / ".devops/cuda.Dockerfile", "build")[0] if "cmake -B" in line]
    # That file passes the variable on unquoted. Its image has no ccache, so it must not find this machine's.
    variables = {"CUDA_DOCKER_ARCH": f"{';'.join(architectures)} {NO_UI} -DGGML_CCACHE=OFF"}
    baseline = build_job(source, work / "baseline", commands, variables, BASELINE_TURN_SECONDS)

    commands, defaults = stage_commands(OUR_DOCKERFILE, "compile")
    machine_code = ";".join(f"{architecture}-real" for architecture in architectures)
    variables = defaults | {"CUDA_DOCKER_ARCH": machine_code, "CMAKE_FLAGS": NO_UI}
    # Turns in the target's proportion spread both builds over about the same stretch of time.
    ours = build_job(source, work / "ours", commands, variables, BASELINE_TURN_SECONDS * TARGET)

    take_turns([baseline, ours])
    for name, job in {"baseline": baseline, "ours": ours}.items():
        print(f"{name:9} {job.seconds:7.1f} s  {job.cpu_seconds:6.0f} CPU s")
    print(f"ratio {ours.seconds / baseline.seconds:.3f} on {os.cpu_count()} cores; target: at most {TARGET}")

    built = work / "baseline/src/build/bin"
    print_size("baseline: server and libraries", [*built.glob("*.so*"), built / "llama-server"])
    print_size("ours: server, cli, bench and libraries", list((work / "ours/app").iterdir()))
    compare_kernels(work / "ours/app/libggml-cuda.so", built / "libggml-cuda.so")
    if model:
        compare_speed({"ours": work / "ours/app", "baseline": built}, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--arch", required=True, help="such as 90 or 70,86")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which the builds stay")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.source, options.arch.split(","), options.model, (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
