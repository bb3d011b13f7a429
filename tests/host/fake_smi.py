"""A stand-in nvidia-smi at the front of the PATH."""

import os

HEADER = "name, memory.total [MiB], memory.used [MiB], compute_cap, driver_version, uuid"
GB10 = "NVIDIA GB10, [N/A], [N/A], 12.1, 580.126.09, GPU-aa"
RTX_3080 = "NVIDIA GeForce RTX 3080, 10240 MiB, 5 MiB, 8.6, 570.86.10, GPU-bb"
V100 = "Tesla V100-PCIE-16GB, 16384 MiB, 0 MiB, 7.0, 570.86.10, GPU-cc"


def install(folder, monkeypatch, script, name="nvidia-smi"):
    program = folder / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def answering(*rows, cuda="12.8", processes=""):
    table = "\n".join([HEADER, *rows])
    return f"""case "$1" in
--query-gpu*) echo '{table}';;
--query-compute-apps*) echo '{processes}';;
*) echo '| NVIDIA-SMI 570.86.10    Driver Version: 570.86.10    CUDA Version: {cuda} |';;
esac"""
