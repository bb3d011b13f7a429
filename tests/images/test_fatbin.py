import pytest

from qwenstack.facts.host import Gpu
from qwenstack.images.fatbin import GpuCode, gpu_code_in
from qwenstack.images.support import architecture_findings, gpu_findings
from tests.images.fatbins import MACHINE_CODE, PTX, bundle

# The first 48 bytes of what nvcc 12.8 wrote for sm_70 with -compress-mode=size, cut down to one piece.
FROM_NVCC = bytes.fromhex("50ed55ba 01001000 38010000 00000000 02000101 40000000 f8000000 00000000")
FROM_NVCC += bytes.fromhex("f5000000 00000000 07000100 46000000") + bytes(280)


def test_every_bundle_of_a_program_counts():
    program = b"\x7fELF" + FROM_NVCC + b"other data" + bundle((MACHINE_CODE, 86), (PTX, 86), (PTX, 50))
    assert str(gpu_code_in(program)) == "sm_70, sm_86, PTX for sm_50 and newer"


@pytest.mark.parametrize("program", [b"", FROM_NVCC[:8], FROM_NVCC[:-1], FROM_NVCC[:16] + bytes(400)])
def test_what_only_looks_like_a_bundle_holds_nothing(program):
    assert not gpu_code_in(program)


def test_which_cards_run_the_code():
    code = GpuCode(machine_code=frozenset({70, 86}), ptx=frozenset({100}))
    assert [card for card in (61, 70, 75, 80, 86, 89, 90, 100, 120) if code.runs_on(card)] == [70, 75, 86, 89, 100, 120]


def test_missing_architectures_are_named():
    code = GpuCode(frozenset({86}))
    (missing,) = architecture_findings("image", code, [70, 86])
    assert missing.severity == "error" and "no code for sm_70, although" in missing.cause
    (unserved,) = gpu_findings("image", code, [Gpu(0, "RTX 3090", capability=86), Gpu(1, "H100", capability=90)])
    assert "GPU 1, H100, which is sm_90" in unserved.cause
