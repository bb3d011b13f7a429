"""A cold CUDA build of llama.cpp: our Dockerfile's commands against those of the source's own. Target: at most 0.6.

    python benchmarks/cuda_build.py LLAMA_CPP_SOURCE --arch 90 [--model GGUF]

Needs nvcc, cmake, ninja and ccache, and no Docker: both sets of commands are read from the Dockerfiles and run here.
With a model and a GPU, llama-bench then compares the two builds. Neither build fetches the web UI.
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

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
    tree = shutil.copytree(source, folder / "src", ignore=shutil.ignore_patterns(".git"))
    environment = os.environ | variables | {"HOME": str(folder)}  # an empty compiler cache
    started, used = time.monotonic(), cpu_seconds()
    with (folder / "build.log").open("w") as log:
        for command in commands:
            if subprocess.run(["sh", "-c", command], cwd=tree, env=environment, stdout=log, stderr=log).returncode:
                raise SystemExit((folder / "build.log").read_text()[-4000:])
    seconds = time.monotonic() - started
    print(f"{folder.name:9} {seconds:6.0f} s  {cpu_seconds() - used:6.0f} CPU s", flush=True)
    return seconds


def print_size(name: str, files: list[Path]) -> None:
    size = sum(file.stat().st_size for file in files if not file.is_symlink())
    print(f"{name:40} {size / 1e6:6.1f} MB", flush=True)


def compare_speed(folders: dict[str, Path], model: Path) -> None:
    """On the GPU alone and with half of the experts on the CPU. The builds take turns, so drift hits both."""
    speeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in [*folders, *reversed(folders)]:
        flags = ["-m", model, "-fa", "1", "-ncmoe", "0,20", "-p", "512", "-n", "64", "-r", "5", "-t", "8", "-o", "json"]
        done = subprocess.run([folders[name] / "llama-bench", *flags], capture_output=True, check=True)
        for test in json.loads(done.stdout):
            label = f"pp{test['n_prompt']}" if test["n_prompt"] else f"tg{test['n_gen']}"
            speeds[f"{test['backends']} {label} -ncmoe {test['n_cpu_moe']}"][name] += test["samples_ts"]
    for label, builds in speeds.items():
        cells = [f"{name} {statistics.median(s):.1f} ({min(s):.1f} to {max(s):.1f})" for name, s in builds.items()]
        print(f"{label:24} tok/s, median and range: {'   '.join(cells)}", flush=True)


def measure(source: Path, architectures: list[str], model: Path | None, work: Path) -> None:
    commands, defaults = stage_commands(OUR_DOCKERFILE, "compile")
    machine_code = ";".join(f"{architecture}-real" for architecture in architectures)
    ours = timed_build(
        source, work / "ours", commands, defaults | {"CUDA_DOCKER_ARCH": machine_code, "CMAKE_FLAGS": NO_UI}
    )
    print_size("ours: server, cli, bench and libraries", list((work / "ours/app").iterdir()))

    commands = [line for line in stage_commands(source / ".devops/cuda.Dockerfile", "build")[0] if "cmake -B" in line]
    # That file passes the variable on unquoted. Its image has no ccache, so it must not find this machine's.
    variables = {"CUDA_DOCKER_ARCH": f"{';'.join(architectures)} {NO_UI} -DGGML_CCACHE=OFF"}
    baseline = timed_build(source, work / "baseline", commands, variables)
    built = work / "baseline/src/build/bin"
    print_size("baseline: server and libraries", [*built.glob("*.so*"), built / "llama-server"])
    print(f"ratio {ours / baseline:.3f} on {os.cpu_count()} cores; target: at most {TARGET}", flush=True)
    if model:
        compare_speed({"ours": work / "ours/app", "baseline": built}, model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--arch", required=True, help="such as 90 or 70,86")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder in which the builds stay")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.source, options.arch.split(","), options.model, (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
