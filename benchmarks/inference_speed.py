"""llama-bench on two builds of llama.cpp. They take turns, so that drift hits both.

    python benchmarks/inference_speed.py ONE_FOLDER OTHER_FOLDER MODEL.gguf [--idle-gpu]

A GPU runs alone and with half of the experts on the CPU; without one, the CPU back ends are compared.
--idle-gpu needs nvcc and no GPU. It times the host's side of the CUDA back end, over a stand-in whose kernels take no
time and with CUDA graphs off, and shows whether both builds launch the same kernels.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from kernels import FILE_ID

ROUNDS = 4


def idle_gpu_environment(folders: list[Path], scratch: Path) -> dict[str, str]:
    libraries = [folder / "libggml-cuda.so" for folder in folders]
    needed = subprocess.run(["nm", "-Du", *libraries], capture_output=True, text=True, check=True).stdout
    calls = set(re.findall(r"U ((?:__)?cu\w+)", needed))
    (scratch / "rest.c").write_text("".join(f"__attribute__((weak)) long {call}() {{ return 0; }}\n" for call in calls))
    sources, driver = [Path(__file__).with_name("idle_gpu.cpp"), scratch / "rest.c"], scratch / "libcuda.so.1"
    flags = ["-O2", "-shared", "-cudart=none", "-Xcompiler=-fPIC", f"-Xlinker=-soname={driver.name}"]
    subprocess.run(["nvcc", *flags, *sources, "-o", driver], check=True)
    return {"LD_PRELOAD": str(driver), "GGML_CUDA_DISABLE_GRAPHS": "1", "IDLE_GPU_FILE_ID": FILE_ID.pattern}


def compare_speed(folders: dict[str, Path], model: Path, idle_gpu: dict[str, str] | None = None) -> None:
    speeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    launches: dict[str, set[str]] = defaultdict(set)
    flags = ["-m", model, "-fa", "1", "-p", "8,512" if idle_gpu else "512", "-n", "64", "-o", "json"]
    flags += ["-t", str(min(8, os.cpu_count() or 1)), "-r", "20" if idle_gpu else "2"]
    flags += ["-ncmoe", "0,20" if shutil.which("nvidia-smi") and not idle_gpu else "0"]
    for name in [*folders, *reversed(folders)] * ROUNDS:
        done = subprocess.run(
            [folders[name] / "llama-bench", *flags], capture_output=True, text=True, env=os.environ | (idle_gpu or {})
        )
        if done.returncode:
            raise SystemExit(done.stderr[-4000:])
        launches[name].update(re.findall(r"idle GPU: (\d+ launches.*)", done.stderr))
        for test in json.loads(done.stdout):
            label = f"pp{test['n_prompt']}" if test["n_prompt"] else f"tg{test['n_gen']}"
            speeds[f"{test['backends']} {label} -ncmoe {test['n_cpu_moe']}"][name] += test["samples_ts"]
    for label, builds in speeds.items():
        cells = [f"{name} {statistics.median(s):.1f} ({min(s):.1f} to {max(s):.1f})" for name, s in builds.items()]
        print(f"{label:24} tok/s, median and range: {'   '.join(cells)}", flush=True)
    for name, records in launches.items():
        for record in records:
            print(f"{name}: {record}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("model", type=Path)
    parser.add_argument("--idle-gpu", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        idle_gpu = idle_gpu_environment(options.folders, Path(scratch)) if options.idle_gpu else None
        compare_speed({str(folder): folder for folder in options.folders}, options.model, idle_gpu)


if __name__ == "__main__":
    main()
