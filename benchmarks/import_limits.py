"""`qwenstack import` on text past each of its limits. Target: refused within a second, under 512 MB.

    python -m benchmarks.import_limits

Time is the command's CPU time, start-up included.
"""

import os
import subprocess
import sys
import tempfile

from tests.importing.test_fuzz import PAST_A_LIMIT

MOST_SECONDS = 1.0
MOST_MB = 512


def refusal(text: str) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        process = subprocess.Popen([sys.executable, "-m", "qwenstack", "import", file.name], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 2:
        sys.exit(f"It exited with {process.returncode}, not 2, on: {text[:40]!r}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = {name: refusal(text) for name, text in PAST_A_LIMIT.items()}
    for name, (seconds, megabytes) in results.items():
        print(f"{name:24} {seconds:5.2f} s {megabytes:5.0f} MB")
    seconds, megabytes = map(max, zip(*results.values(), strict=True))
    print(f"worst: {seconds:.2f} s and {megabytes:.0f} MB; target: {MOST_SECONDS:g} s and {MOST_MB} MB")
    sys.exit(seconds > MOST_SECONDS or megabytes > MOST_MB)


if __name__ == "__main__":
    main()
