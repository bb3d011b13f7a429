"""Times a cold CUDA build of llama.cpp with the commands of our Dockerfile's `compile` stage.

    python benchmarks/cuda_build.py LLAMA_CPP_SOURCE --arch 90 [--keep FOLDER]

Needs the CUDA toolkit, cmake, ninja and ccache, but no GPU and no Docker. The web UI is not fetched.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

DOCKERFILE = Path(__file__).resolve().parent.parent / "images/llamacpp/Dockerfile"


def compile_stage() -> tuple[list[str], dict[str, str]]:
    """The stage's RUN commands and the defaults of its arguments."""
    text = re.sub(r"(?m)^\s*#.*\n", "", DOCKERFILE.read_text()).replace("\\\n", "")
    body = next(part for part in re.split(r"(?m)^FROM ", text) if re.match(r"\S+ AS compile\n", part))
    return re.findall(r"(?m)^RUN (?:--mount=\S+)?(.*)", body), dict(re.findall(r"(?m)^ARG (\w+)=(.*)", body))


def measure(source: Path, architectures: list[str], work: Path) -> None:
    tree = shutil.copytree(source, work / "src", ignore=shutil.ignore_patterns(".git"))
    commands, defaults = compile_stage()
    variables = {name: os.environ.get(name, default) for name, default in defaults.items()} | {
        "CUDA_DOCKER_ARCH": ";".join(f"{architecture}-real" for architecture in architectures),
        "CMAKE_FLAGS": "-DLLAMA_USE_PREBUILT_UI=OFF",
        "HOME": str(work),  # an empty compiler cache
    }
    started = time.monotonic()
    for command in commands:
        subprocess.run(["sh", "-c", command], cwd=tree, env=os.environ | variables, check=True)
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    size = sum(file.stat().st_size for file in (work / "app").iterdir() if not file.is_symlink())
    print(f"{seconds:.0f} s on {os.cpu_count()} cores, {used.ru_utime + used.ru_stime:.0f} CPU s")
    print(f"{size / 1e6:.0f} MB of programs and libraries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--arch", required=True, help="such as 90 or 70,86")
    parser.add_argument("--keep", type=Path, help="a new folder, in which the programs stay under app/")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and a cold build needs a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.source, options.arch.split(","), (options.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
