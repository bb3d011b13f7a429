"""Official images where a registry answers, and stand-ins built from packages where none does."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from qwenstack.loading import load_recipe
from tests.rig.cache import making
from tests.rig.need import Unavailable
from tests.rig.tools import call

_SUITE = "bookworm"
_LLAMA_BUILD, _OLDER_LLAMA_BUILD = 9222, 8646
_PROGRAMS = ("llama-server", "llama-cli", "llama-bench")
# Opened at run time, so ldd does not list them.
_MKL_PARTS = ("core", "intel_lp64", "gnu_thread", "def", "avx2")
_CERTIFICATES = Path("etc/ssl/certs/ca-certificates.crt")


def base_image() -> str:
    """Debian, with a working apt."""
    return obtain(f"debian:{_SUITE}-slim", f"qwenstack-rig/base:{_SUITE}", _bootstrap_debian)


def llama_image() -> str:
    """llama.cpp's server for the CPU."""
    return obtain(load_recipe("cpu-demo").image, f"qwenstack-rig/llama:server-b{_LLAMA_BUILD}", _pack_llama)


def older_llama_image() -> str:
    """An earlier build, to upgrade from."""
    official = f"ghcr.io/ggml-org/llama.cpp:server-b{_OLDER_LLAMA_BUILD}"
    return obtain(official, f"qwenstack-rig/llama:server-b{_OLDER_LLAMA_BUILD}", _pack_llama)


def obtain(official: str, stand_in: str, build: Callable[[str, Path], None]) -> str:
    with making(build.__name__.strip("_")):
        for image in (official, stand_in):
            if call("docker", "images", "--quiet", image).strip():
                return image
        try:
            call("docker", "pull", official)
        except Unavailable as no_pull:
            try:
                with tempfile.TemporaryDirectory(prefix="qwenstack-rig-") as scratch:
                    build(stand_in, Path(scratch))
            except Unavailable as no_build:
                raise Unavailable(f"no {official} ({no_pull}) and no stand-in ({no_build})") from None
            return stand_in
        return official


def _debian_mirror() -> list[str]:
    """The mirror that this machine's apt uses, as an argument; none leaves debootstrap its default."""
    return call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[:1]


def _bootstrap_debian(tag: str, scratch: Path) -> None:
    if os.geteuid() != 0:
        raise Unavailable("debootstrap needs root")
    root, archive = scratch / "root", scratch / "root.tar"
    call("debootstrap", "--variant=minbase", "--include=ca-certificates", _SUITE, root, *_debian_mirror())
    # Behind a TLS proxy, containers have to trust what the machine trusts.
    if ("/" / _CERTIFICATES).exists():
        shutil.copyfile("/" / _CERTIFICATES, root / _CERTIFICATES)
    unwanted = ("./var/cache/apt/archives/*.deb", "./var/lib/apt/lists/*_*", "./usr/share/doc/*", "./dev/*")
    call("tar", "-C", root, *(f"--exclude={pattern}" for pattern in unwanted), "-cf", archive, ".")
    path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    call("docker", "import", "--change", path, "--change", 'CMD ["bash"]', archive, tag)


def _pack_llama(tag: str, scratch: Path) -> None:
    prefix, context = scratch / "conda", scratch / "context"
    call(
        "micromamba",
        "create",
        "-y",
        "-q",
        "-p",
        prefix,
        "-c",
        "conda-forge",
        f"llama.cpp={tag.rpartition('-b')[2]}=cpu*",
    )
    programs = [prefix / "bin" / name for name in _PROGRAMS]
    linked = re.findall(rf"=> {re.escape(str(prefix))}\S*/(\S+)", call("ldd", *programs))
    opened = [path for part in _MKL_PARTS for path in prefix.glob(f"lib/libmkl_{part}.so.*")]
    for file in {*programs, *opened, *(prefix / "lib" / name for name in linked)}:
        target = context / "llama" / file.relative_to(prefix)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    shutil.copy(Path(__file__).with_name("llama.Dockerfile"), context / "Dockerfile")
    call("docker", "build", "--build-arg", f"BASE={base_image()}", "--tag", tag, context)
