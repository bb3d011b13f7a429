"""The first GPU, and a smaller card cut out of it. That imitates a card's capacity, but not its speed."""

import ctypes
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from qwenstack import Recipe
from tests.rig.need import Unavailable
from tests.rig.tools import call

MIB, GIB = 1 << 20, 1 << 30
# A card's own driver and screen keep this share of what its box says.
_RESERVED = 0.04


def query(field: str) -> str:
    return call("nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits").strip()


def mib_in_use() -> int:
    return int(query("memory.used"))


def card_size(recipe: Recipe) -> int | None:
    """The GB of the one card that a built-in recipe is written for."""
    found = re.search(r"(?i)\bone (\d+) GB\b", recipe.description)
    return int(found[1]) if found else None


def need_free(gib: int) -> None:
    if (free := int(query("memory.free")) * MIB) < gib * GIB * (1 - _RESERVED):
        raise Unavailable(f"needs a card of {gib} GB, and the first has {free / GIB:.1f} GiB free")


@contextmanager
def card_of(gib: int) -> Iterator[None]:
    """Another process holds the rest of the memory meanwhile."""
    need_free(gib)
    if int(query("memory.free")) * MIB < (gib + 1) * GIB:
        yield
        return
    command = [sys.executable, "-m", __name__, str(gib)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "the GPU's spare memory could not be taken"
        yield


def _hold_all_but(gib: int) -> None:
    """Until standard input closes, so that the memory is free again even if the tests are killed."""
    driver = ctypes.CDLL("libcuda.so.1")

    def cuda(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            sys.exit(f"{function} failed with CUDA error {status}")

    context, block, free, total = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(), ctypes.c_size_t()
    cuda("cuInit", 0)
    cuda("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    cuda("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    cuda("cuMemAlloc_v2", ctypes.byref(block), ctypes.c_size_t(max(free.value - gib * GIB, 1)))
    print("held", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _hold_all_but(int(sys.argv[1]))
