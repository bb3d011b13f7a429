"""Chooses the CUDA toolkit that an engine is compiled with, and refuses one that cannot work."""

from dataclasses import dataclass

from qwenstack.errors import InputError
from qwenstack.facts.cuda import CudaVersion, architecture_problem, driver_for_cuda, facts, parse_version
from qwenstack.facts.engine_data import engine_data

_NEWEST_UBUNTU = "24.04"


@dataclass(frozen=True)
class Toolkit:
    release: str
    ubuntu: str
    architectures: tuple[int, ...]

    @property
    def version(self) -> CudaVersion:
        return parse_version(self.release)

    def __str__(self) -> str:
        return f"sm_{', sm_'.join(map(str, self.architectures))} with CUDA {self.release}"

    def image(self, flavour: str) -> str:
        return f"nvidia/cuda:{self.release}-{flavour}-ubuntu{self.ubuntu}"


def choose_toolkit(
    architectures: tuple[int, ...], driver: CudaVersion | None, asked: str | None, engine: str
) -> Toolkit:
    """`driver` is the newest CUDA that the driver runs, or None when the image is for another machine."""
    preferred = [parse_version(name) for name in facts()["preferred"]]
    able = [version for version in preferred if not _problem(version, architectures, engine)]
    usable = [version for version in able if driver is None or version <= driver]
    gpus = " and ".join(f"sm_{architecture}" for architecture in architectures)
    if not able:
        raise InputError(f"No one CUDA version compiles for {gpus}.", "Build an image for each, with --arch and --tag.")
    if not asked and not usable:
        raise _driver_too_old(min(able), driver, "")
    version = parse_version(asked) if asked else usable[0]
    instead = f"Use --cuda {usable[0]}, or leave --cuda out." if usable else ""
    if problem := _problem(version, architectures, engine):
        raise InputError(f"CUDA {version} cannot be used: {problem}.", instead or f"Use --cuda {able[0]}.")
    if driver and version > driver:
        raise _driver_too_old(version, driver, instead)
    known = facts()["toolkits"].get(str(version), {"release": f"{version}.0", "ubuntu": _NEWEST_UBUNTU})
    release = asked.strip() if asked and asked.count(".") == 2 else known["release"]
    return Toolkit(release, known["ubuntu"], architectures)


def _problem(version: CudaVersion, architectures: tuple[int, ...], engine: str) -> str | None:
    known = facts()["toolkits"]
    problems = [architecture_problem(version, architecture) for architecture in architectures]
    problems.append(engine_data("images.toml").get(engine, {}).get("bad_cuda", {}).get(str(version)))
    if str(version) not in known and version < max(map(parse_version, known)):
        problems.append("NVIDIA made no such release")
    return next(filter(None, problems), None)


def _driver_too_old(needed: CudaVersion, driver: CudaVersion | None, instead: str) -> InputError:
    branch = driver_for_cuda(needed)
    upgrade = f"Upgrade the NVIDIA driver to {branch} or newer." if branch else "Upgrade the NVIDIA driver."
    return InputError(
        f"The image would need CUDA {needed}, and this machine's driver runs CUDA {driver} at most.",
        f"{instead or upgrade} For another machine, add --portable.",
        code="driver-too-old",
    )
