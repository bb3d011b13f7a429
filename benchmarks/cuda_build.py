"""A cold CUDA build of llama.cpp: our Dockerfile's commands against those of the source's own. Target: at most 0.6.

    python benchmarks/cuda_build.py LLAMA_CPP_SOURCE --arch 90 [--model GGUF]

Needs the CUDA toolkit, cmake, ninja and ccache, but no GPU and no Docker: both sets of commands are read from the
Dockerfiles and run here. Neither build fetches the web UI. The two builds' GPU machine code is then compared, and with
a model, llama-bench compares their speed, on a GPU if there is one.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from inference_speed import compare_speed
from kernels import compare_kernels

OUR_DOCKERFILE = Path(__file__).resolve().parent.parent / "images/llamacpp/Dockerfile"
NO_UI = "-DLLAMA_USE_PREBUILT_UI=OFF"
TARGET = 0.6


def stage_commands(dockerfile: Path, stage: str) -> tuple[list[str], dict[str, str]]:
    """A stage's RUN commands and the defaults of its arguments."""
    text = re.sub(r"(?m)^\s*#.*\n", "", dockerfile.read_text()).replace("\\\n", "")
    body = next(part for part in re.split(r"(?m)^FROM ", text) if re.match(rf"\S+ AS {stage}\n", part))
    return re.findall(r"(?m)^RUN (?:--mount=\S+)?(.*)", body), dict(re.findall(r"(?m)^ARG (\w+)=(.*)", body))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_build(source: Path, folder: Path, commands: list[str], variables: dict[str, str]) -> float:
    """Wall seconds. A finished build of the same commands in this folder is not repeated."""
    record, request = folder / "timing.json", [str(source.resolve()), commands, variables]
    if not record.exists():
        seconds, cpu = build(source, folder, commands, variables)
        record.write_text(json.dumps({"request": request, "seconds": seconds, "cpu": cpu}))
    timing = json.loads(record.read_text())
    if timing["request"] != request:
        raise SystemExit(f"{folder} holds another build. Delete it.")
    print(f"{folder.name:9} {timing['seconds']:6.0f} s  {timing['cpu']:6.0f} CPU s", flush=True)
    return float(timing["seconds"])


def build(source: Path, folder: Path, commands: list[str], variables: dict[str, str]) -> tuple[float, float]:
    tree = shutil.copytree(source, folder / "src", ignore=shutil.ignore_patterns(".git"))
    environment = os.environ | variables | {"HOME": str(folder)}  # an empty compiler cache
    started, used = time.monotonic(), cpu_seconds()
    with (folder / "build.log").open("w") as log:
        for command in commands:
            if subprocess.run(["sh", "-c", command], cwd=tree, env=environment, stdout=log, stderr=log).returncode:
                raise SystemExit((folder / "build.log").read_text()[-4000:])
    return time.monotonic() - started, cpu_seconds() - used


def print_size(name: str, files: list[Path]) -> None:
    size = sum(file.stat().st_size for file in files if not file.is_symlink())
    print(f"{name:40} {size / 1e6:6.1f} MB", flush=True)


def measure(source: Path, architectures: list[str], model: Path | None, work: Path) -> None:
    commands = [line for line in stage_commands(source / ".devops/cuda.Dockerfile", "build")[0] if "cmake -B" in line]
    # That file passes the variable on unquoted. Its image has no ccache, so it must not find this machine's.
    variables = {"CUDA_DOCKER_ARCH": f"{';'.join(architectures)} {NO_UI} -DGGML_CCACHE=OFF"}
    baseline = timed_build(source, work / "baseline", commands, variables)
    built = work / "baseline/src/build/bin"
    print_size("baseline: server and libraries", [*built.glob("*.so*"), built / "llama-server"])

    commands, defaults = stage_commands(OUR_DOCKERFILE, "compile")
    machine_code = ";".join(f"{architecture}-real" for architecture in architectures)
    ours = timed_build(
        source, work / "ours", commands, defaults | {"CUDA_DOCKER_ARCH": machine_code, "CMAKE_FLAGS": NO_UI}
    )
    print_size("ours: server, cli, bench and libraries", list((work / "ours/app").iterdir()))

    print(f"ratio {ours / baseline:.3f} on {os.cpu_count()} cores; target: at most {TARGET}", flush=True)
    compare_kernels(work / "ours/app/libggml-cuda.so", built / "libggml-cuda.so")
    if model:
        compare_speed({"ours": work / "ours/app", "baseline": built}, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--arch", required=True, help="such as 90 or 70,86")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder in which the builds stay, and are found again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.source, options.arch.split(","), options.model, (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
