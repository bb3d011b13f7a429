"""Start-up, render and peak memory beside sparkrun and ramalama. Target: qwenstack is the fastest at both jobs.

    python benchmarks/peers.py [--python PYTHON_3_12] [--runs N]

Needs Linux, uv and unshare. The peers go into a scratch environment. Every measured command then runs in an empty
home, with telemetry off and no network. The tools take turns, so that a busy machine slows them alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Sample, measure

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("sparkrun==0.4.2", "ramalama==0.25.0")
MODEL = "Qwen/Qwen3.6-35B-A3B-FP8"
IMAGE = "vllm/vllm-openai:v0.28.0"
NO_NETWORK = ("unshare", "--map-root-user", "--net")

# Each tool's shortest way from a model's description to what it would launch, and text that its output must hold.
# sparkrun writes no Compose file, and its dry run waits for the Hub, so it is given the lighter job of resolving a
# recipe. ramalama is given a one-line model file, which leaves it nothing to copy or read.
JOBS = {
    "start-up": {tool: (["--help"], tool) for tool in ("qwenstack", "sparkrun", "ramalama")},
    "render": {
        "qwenstack": (["render", "gb10-fp8"], MODEL),
        "sparkrun": (["export", "recipe", "recipe.yaml"], MODEL),
        "ramalama": (
            ["--store", "store", "serve", "--generate", "compose", "--image", IMAGE, "file://{home}/model.gguf"],
            "docker-compose.yaml",
        ),
    },
}


def install(scratch: Path, python: str) -> dict[str, Path]:
    """All three get the same interpreter and compiled bytecode; qwenstack is installed from this checkout."""
    programs = {}
    for requirement in (str(ROOT), *PEERS):
        tool = requirement.partition("==")[0] if requirement in PEERS else "qwenstack"
        environment = scratch / tool
        subprocess.run(["uv", "venv", "-q", "--no-project", "--python", python, environment], check=True)
        options = ["-q", "--compile-bytecode", "--refresh-package", "qwenstack", "--python", environment]
        subprocess.run(["uv", "pip", "install", *options, requirement], check=True)
        programs[tool] = environment / "bin" / tool
    return programs


def furnish(home: Path) -> None:
    files = {
        "recipe.yaml": f"recipe_version: '2'\nruntime: vllm\nmodel: {MODEL}\ncontainer: {IMAGE}\n",
        "model.gguf": "no weights\n",
        ".config/sparkrun/registries.yaml": "registries: []\n",  # or every run would try to clone its registries
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


def measure_offline(argv: list[str], expected: str, home: Path) -> Sample:
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "SPARKRUN_NO_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
    sample = measure([*NO_NETWORK, *argv], cwd=home, env=environment, stdin=subprocess.DEVNULL)
    if expected not in sample.output:
        sys.exit(f"{' '.join(argv)} did not do its job:\n{sample.output}")
    return sample


def compare(job: str, programs: dict[str, Path], home: Path, runs: int) -> bool:
    samples: dict[str, list[Sample]] = {tool: [] for tool in programs}
    for _ in range(runs + 1):
        for tool, (arguments, expected) in JOBS[job].items():
            argv = [str(programs[tool]), *(word.format(home=home) for word in arguments)]
            samples[tool].append(measure_offline(argv, expected, home))
    medians = {}
    for tool, (_warm_up, *taken) in samples.items():
        times = [sample.seconds * 1000 for sample in taken]
        medians[tool] = statistics.median(times)
        peak = max(sample.peak_mb for sample in taken)
        print(f"{job:<9} {tool:<10} {medians[tool]:6.0f} ms  ({min(times):.0f} to {max(times):.0f})  {peak:4.0f} MB")
    return min(medians, key=medians.__getitem__) == "qwenstack"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default=">=3.12", help="The interpreter; sparkrun needs 3.12 or newer.")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="qwenstack-peers-") as scratch:
        programs, home = install(Path(scratch), options.python), Path(scratch, "home")
        furnish(home)
        print(f"{' and '.join(PEERS)}; median and range of {options.runs} runs after a warm-up; peak resident memory")
        fastest = {job: compare(job, programs, home, options.runs) for job in JOBS}
    for job, met in fastest.items():
        print(f"target, qwenstack fastest at {job}: {'met' if met else 'MISSED'}")
    return 0 if all(fastest.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
