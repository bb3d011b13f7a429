"""Real vLLM for the CPU: the official image, or the same release put together from PyPI and conda-forge."""

import os
import re
import shutil
import tarfile
import tempfile
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.rig.cache import CACHE, making
from tests.rig.images import base_image, obtain
from tests.rig.need import Unavailable
from tests.rig.tools import call


@dataclass(frozen=True)
class _Release:
    python: str
    torch: dict[str, str]
    released: str
    """A release leaves most dependencies open, so they are taken as they stood in its week."""
    triton: str
    needs_triton: bool = False
    torchvision: str = ""
    """PyPI's, where conda-forge has none for this PyTorch."""


VERSION, NEWEST = "0.28.0", "0.36.0"
_RELEASES = {
    VERSION: _Release("3.11", {"torch": "2.13.0", "torchvision": "0.28.0"}, "2026-08-28", "3.7.1"),
    NEWEST: _Release("3.13", {"torch": "2.14.1"}, "2026-12-27", "3.8.0", needs_triton=True, torchvision="0.29.2"),
}
_INDEX = "https://pypi.org/simple/vllm/"
# One #if block registers every oneDNN operation. Without them vLLM multiplies with PyTorch, and nothing is cloned.
_ONEDNN_BLOCK = re.compile(r"^#if (?:(?!^#).)*?release_dnnl_matmul_handler.*?^#endif$", re.MULTILINE | re.DOTALL)
_WIDER_INSTRUCTIONS = re.compile(r"torch\.cpu\._is_(avx512_bf16|amx_tile)_supported\(\)")


def vllm_image(version: str = VERSION) -> str:
    return obtain(f"vllm/vllm-openai-cpu:v{version}", f"qwenstack-rig/vllm:v{version}", _assemble_vllm)


def triton_folder() -> Path:
    """For the stand-in of VERSION, which has no Triton and needs it only to cache a hybrid model."""
    release, folder = _RELEASES[VERSION], CACHE / f"triton-for-{VERSION}"
    with making(folder.name):
        wanted = ("--python-version", release.python, f"triton=={release.triton}")
        call("uv", "pip", "install", "--no-config", "--no-deps", "--target", folder, *wanted)
    return folder


def vllm_source(version: str) -> Path:
    """The unpacked source distribution of a release."""
    source = CACHE / f"vllm-{version}"
    with making(source.name):
        if not source.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                _unpack(f"{source.name}.tar.gz", scratch)
                Path(scratch, source.name).replace(source)
    return source


def _unpack(file: str, folder: str) -> None:
    try:
        with urllib.request.urlopen(_INDEX, timeout=60) as page:
            link = re.search(rf'href="([^"]*{re.escape(file)})', page.read().decode())
        assert link, f"PyPI has no {file}"
        with (
            urllib.request.urlopen(urllib.parse.urljoin(_INDEX, link[1]), timeout=60) as download,
            tarfile.open(fileobj=download, mode="r|gz") as archive,
        ):
            archive.extractall(folder, filter="data")
    except OSError as error:
        raise Unavailable(f"{file} cannot be downloaded: {error}") from None


def _assemble_vllm(tag: str, scratch: Path) -> None:
    """PyPI's wheel is for CUDA. Its Python is the same for every device, so only the kernels are built anew."""
    version = tag.rpartition(":v")[2]
    release, source, prefix = _RELEASES[version], vllm_source(version), scratch / "context" / "vllm"
    torch = [f"{'pytorch' if name == 'torch' else name}={number}=cpu*" for name, number in release.torch.items()]
    python = f"python={release.python}"
    call("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", python, "libnuma", *torch)
    with ThreadPoolExecutor(1) as pool:
        installed = pool.submit(_install_packages, version, prefix)
        kernels = _compile_kernels(source, prefix, scratch, release.python)
    installed.result()
    package = prefix / f"lib/python{release.python}/site-packages/vllm"
    for library in [*package.glob("*.so"), *package.glob("vllm_flash_attn/*.so")]:
        if "libcuda" in call("readelf", "--dynamic", library):
            library.unlink()
    # vLLM picks the file by what the processor can do, and AVX2 code runs on all of them.
    for name in ("_C", "_C_AVX2", "_C_AVX512"):
        (package / f"{name}.abi3.so").symlink_to(kernels.name)
    shutil.copy(kernels, package)
    _hide_wider_instructions(package)
    shutil.rmtree(prefix / "include")
    shutil.copy(Path(__file__).with_name("vllm.Dockerfile"), prefix.parent / "Dockerfile")
    call("docker", "build", "--build-arg", f"BASE={base_image()}", "--tag", tag, prefix.parent, timeout=1200)


def _hide_wider_instructions(package: Path) -> None:
    """On a newer processor, some layers would call kernels that the AVX2 list lacks."""
    for file in (package / "model_executor" / "layers").rglob("*.py"):
        if _WIDER_INSTRUCTIONS.search(code := file.read_text()):
            file.write_text(_WIDER_INSTRUCTIONS.sub("False", code))


def _install_packages(version: str, prefix: Path) -> None:
    release, source, python = _RELEASES[version], vllm_source(version), ("--python", prefix / "bin" / "python")
    # Without byte code in the image, every container would compile thousands of modules at its start.
    install = ("uv", "pip", "install", *python, "--no-config", "--exclude-newer", release.released)
    kept = [f"{name}=={number}" for name, number in release.torch.items()]
    call(*install, "--no-deps", f"vllm=={version}")
    call(*install, "--compile-bytecode", "--requirements", source / "requirements" / "common.txt", "numba", *kept)
    if release.torchvision:
        call(*install, "--no-deps", "--compile-bytecode", f"torchvision=={release.torchvision}")
        # Its operators need CUDA's libraries. Qwen's code only imports it, which this module would stop.
        (prefix / f"lib/python{release.python}/site-packages/torchvision/_meta_registrations.py").write_text("")
    if release.needs_triton:
        call(*install, f"triton=={release.triton}")
    else:
        call("uv", "pip", "uninstall", *python, "triton")  # xgrammar brings it, and vLLM would then look for a GPU


def _compile_kernels(source: Path, prefix: Path, scratch: Path, python: str) -> Path:
    """The files that the release's CMake list names for AVX2, as one library."""
    csrc = shutil.copytree(source / "csrc", scratch / "csrc")
    listed = re.search(r"set\(VLLM_EXT_SRC_AVX2(.*?)\)", (source / "cmake/cpu_extension.cmake").read_text(), re.DOTALL)
    files = [scratch / name for name in re.findall(r'"(.+?)"', listed[1]) if "dnnl" not in name]
    bindings = csrc / "cpu" / "torch_bindings.cpp"
    bindings.write_text(_ONEDNN_BLOCK.sub("", bindings.read_text()))
    call(prefix / "bin" / "python", csrc / "cpu" / "generate_cpu_attn_dispatch.py")

    headers = [prefix / "include" / folder for folder in ("", "torch/csrc/api/include", f"python{python}")]
    defined = ["VLLM_CPU_EXTENSION", "TORCH_EXTENSION_NAME=_C", "Py_LIMITED_API=3"]
    compiler = ["g++", "-std=gnu++20", "-O1", "-w", "-fPIC", "-fopenmp", "-mavx2", "-mf16c"]
    compiler += [*(f"-I{folder}" for folder in [csrc, *headers]), *(f"-D{name}" for name in defined)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(lambda file: call(*compiler, "-c", file, "-o", file.with_suffix(".o")), files))
    library = scratch / "cpu_kernels.so"
    linked = [f"-L{prefix}/lib", "-ltorch", "-ltorch_cpu", "-lc10", "-lnuma", "-Wl,-rpath,/opt/vllm/lib"]
    call(*compiler, "-shared", *(file.with_suffix(".o") for file in files), *linked, "-o", library)
    return library
