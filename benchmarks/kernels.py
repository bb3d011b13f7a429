"""Compares the GPU machine code of two CUDA libraries, kernel by kernel. Needs cuobjdump and nvdisasm, and no GPU.

python benchmarks/kernels.py ONE/libggml-cuda.so OTHER/libggml-cuda.so
"""

import hashlib
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# A slot in the table of global addresses, and the encoding that holds it: both depend on a file's other kernels.
_ADDRESS_SLOT = re.compile(rb"c\[0x4\]\[\w+\]([^/]*)/\*.*")
# nvcc puts a hash of the file's path into the names of its anonymous namespaces.
FILE_ID = re.compile(r"\d+_(?:GLOBAL__N_|INTERNAL)_[0-9a-f]{8}_\d+_\w+?_cu_[0-9a-f]{8}(?:_\d+)?")
# A kernel without one of these has no result: llama.cpp's stubs for unused shapes only print an error.
_WRITES_MEMORY = re.compile(rb" (?:STG?|ATOMG?|REDG?)[. ]")
STUB = "stub"


def kernels(library: Path) -> dict[str, set[str]]:
    """For each kernel's name, a digest of the instructions and scheduling words of each of its copies."""
    copies, working = [], set()
    with subprocess.Popen(["cuobjdump", "-sass", library], stdout=subprocess.PIPE) as dump:
        for raw in dump.stdout or ():
            line = b" ".join(raw.split())
            if line.startswith(b"Function : "):
                copies.append((FILE_ID.sub("FILE", line.split()[-1].decode()), hashlib.sha256()))
            elif line.startswith(b"/*"):
                copies[-1][1].update(_ADDRESS_SLOT.sub(rb"SLOT\1", line))
                if _WRITES_MEMORY.search(line):
                    working.add(len(copies) - 1)
    if dump.returncode or not copies:
        raise SystemExit(f"cuobjdump found no machine code in {library}")
    found = defaultdict(set)
    for index, (name, digest) in enumerate(copies):
        found[name].add(digest.hexdigest() if index in working else STUB)
    return found


def compare_kernels(one: Path, other: Path) -> None:
    with ProcessPoolExecutor(2) as pool:
        first, second = pool.map(kernels, (one, other))
    stubs = {name for name in first if first[name] == second.get(name) == {STUB}}
    names = sorted((first.keys() | second.keys()) - stubs)
    different = [name for name in names if first.get(name) != second.get(name)]
    print(f"{len(names) - len(different)} of {len(names)} kernels have the same machine code")
    print(f"{len(stubs)} more write no memory in either library, and are not compared", flush=True)
    for name in different:
        print("  differs:" if name in first and name in second else "  in one only:", name)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    compare_kernels(Path(sys.argv[1]), Path(sys.argv[2]))
