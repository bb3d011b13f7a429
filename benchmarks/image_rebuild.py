"""A cold build of the `cpu` image against a rebuild after a one-file change. Target: at most 0.1.

    python benchmarks/image_rebuild.py LLAMA_CPP_SOURCE [--base-image IMAGE]

Base images and packages are fetched before the clock starts, which makes the cold build shorter and the target harder.
"""

import argparse
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHANGED_FILE = "src/llama-kv-cache.cpp"
TARGET = 0.1


def build_cpu_seconds() -> float:
    """What BuildKit's containers have used so far. Not a number where cgroup v1 does not tell."""
    counter = Path("/sys/fs/cgroup/cpuacct/docker/buildkit/cpuacct.usage")
    return int(counter.read_text()) / 1e9 if counter.exists() else float("nan")


def bake(source: Path, base_image: str, *settings: str) -> tuple[float, float]:
    variables = {"SOURCE": str(source), "BUILD_IMAGE": base_image, "RUNTIME_IMAGE": base_image}
    command = ["docker", "buildx", "bake", "cpu", f"--allow=fs.read={source}", "--progress=plain", "--load"]
    started, used = time.monotonic(), build_cpu_seconds()
    subprocess.run(
        [*command, *(f"--set=cpu.{setting}" for setting in settings)], cwd=ROOT, env=os.environ | variables, check=True
    )
    return time.monotonic() - started, build_cpu_seconds() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--base-image", default="")
    options = parser.parse_args()
    run = secrets.token_hex(4)
    steps = ("toolchain", "runtime", "cold", CHANGED_FILE)
    tags = {step: f"qwenstack-benchmark:{run}-{Path(step).stem}" for step in steps}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(shutil.copytree(options.source, Path(folder, "source"), ignore=shutil.ignore_patterns(".git")))
        try:
            for stage in ("toolchain", "runtime"):
                bake(source, options.base_image, f"target={stage}", f"tags={tags[stage]}")
            cold = bake(source, options.base_image, f"args.CCACHE_RECACHE={run}", f"tags={tags['cold']}")
            with (source / CHANGED_FILE).open("a") as file:
                file.write(f"\nint changed_{run}() {{ return 1; }}\n")
            rebuild = bake(source, options.base_image, f"tags={tags[CHANGED_FILE]}")
        finally:
            subprocess.run(["docker", "rmi", *tags.values()], capture_output=True, check=False)
    for name, (wall, cpu) in {"cold": cold, CHANGED_FILE: rebuild}.items():
        print(f"{name:32} {wall:7.1f} s  {cpu:7.1f} CPU s  ratio {wall / cold[0]:.3f} ({cpu / cold[1]:.3f} of the CPU)")
    print(f"target: at most {TARGET}")
    print(f"{os.cpu_count()} cores; load average over the last 15 minutes {os.getloadavg()[2]:.1f}")


if __name__ == "__main__":
    main()
