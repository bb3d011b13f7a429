"""How fast the command line starts. Targets: `--help` within 3 times and `render` within 5 times a bare
`python -c "import typer"`, each under 80 MB.

    python benchmarks/startup.py [--runs N]

The commands take turns, so that a busy machine slows them alike.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path

from measuring import measure

QWENSTACK = str(Path(sys.executable).with_name("qwenstack"))
MOST_MB = 80
COMMANDS = {
    "import typer": ([sys.executable, "-c", "import typer"], 1),
    "--help": ([QWENSTACK, "--help"], 3),
    "render gb10-fp8": ([QWENSTACK, "render", "gb10-fp8"], 5),
    "render turboquant": ([QWENSTACK, "render", "turboquant"], 5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=21)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the first round, which is not counted, compiles
    rounds = [[measure(argv) for argv, _ in COMMANDS.values()] for _ in range(parser.parse_args().runs + 1)][1:]
    medians = [statistics.median(sample.seconds for sample in samples) for samples in zip(*rounds, strict=True)]
    peaks = [max(sample.peak_mb for sample in samples) for samples in zip(*rounds, strict=True)]
    missed = False
    for (name, (_, most)), seconds, peak in zip(COMMANDS.items(), medians, peaks, strict=True):
        ratio = seconds / medians[0]
        missed |= ratio > most or peak >= MOST_MB
        print(f"{name:18} {seconds * 1000:5.0f} ms  {ratio:4.2f} times (target {most})  {peak:3.0f} MB")
    sys.exit("A target is missed." if missed else 0)


if __name__ == "__main__":
    main()
