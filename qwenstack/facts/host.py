"""A machine as plain values. Memory is in bytes, and None means that it could not be found out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from qwenstack.facts.makers import DEFAULT_MAKER

MIB = 1 << 20
GIB = 1 << 30

GB10_CAPABILITY = 121


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    memory_total: int | None = None
    memory_used: int | None = None
    capability: int | None = None
    """The compute capability without its dot: 86 for 8.6."""
    uuid: str = ""
    maker: str = DEFAULT_MAKER
    """Empty for a card of which only the size is given. It stands for any maker's."""
    node: str = ""
    """Its render node, such as /dev/dri/renderD128."""
    is_unified: bool = False
    """Whether it borrows the system's RAM, up to `memory_total`."""
    power_share: float | None = None
    """Its power limit as a share of its default one, where it has been lowered."""

    @property
    def is_gb10(self) -> bool:
        return "GB10" in self.name.split() or self.capability == GB10_CAPABILITY

    @property
    def is_laptop(self) -> bool:
        return "Laptop" in self.name

    @property
    def is_jetson(self) -> bool:
        return any(word in self.name for word in ("nvgpu", "Orin", "Thor", "Tegra"))

    @property
    def shares_ram(self) -> bool:
        """Whether its memory is the system's."""
        return self.is_unified or self.is_gb10 or self.is_jetson


@dataclass(frozen=True)
class Host:
    gpus: tuple[Gpu, ...] = ()
    gpu_problem: str = ""
    """Why the GPUs could not be listed. When it is set, an empty `gpus` does not mean that there are none."""
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA version that the driver runs, such as `13.0`."""
    architecture: str | None = None
    """As Docker names it: `amd64` or `arm64`."""
    cores: int | None = None
    threads: int | None = None
    ram_total: int | None = None
    ram_available: int | None = None
    ram_free: int | None = None
    """What is available without emptying the page cache."""
    is_wsl: bool = False
    is_remote: bool = False

    @property
    def shares_ram(self) -> bool:
        return any(gpu.shares_ram for gpu in self.gpus)

    @property
    def ram_used(self) -> int:
        if self.ram_total is None or self.ram_available is None:
            return 0
        return max(self.ram_total - self.ram_available, 0)

    def gpus_for(self, selection: str, maker: str = DEFAULT_MAKER) -> tuple[Gpu, ...]:
        """The GPUs that a container sees, for a recipe's `container.gpus` and `maker`."""
        wanted = set(selection.split(","))
        made = (gpu for gpu in self.gpus if gpu.maker in (maker, ""))
        return tuple(gpu for gpu in made if wanted & {"all", str(gpu.index), gpu.uuid})

    def with_more(self, gpus: Iterable[Gpu]) -> "Host":
        """They are numbered on from those that it has."""
        more = (replace(gpu, index=index) for index, gpu in enumerate(gpus, len(self.gpus)))
        return replace(self, gpus=(*self.gpus, *more))

    def emptied(self) -> "Host":
        """The same machine with nothing running on it."""
        return replace(self, gpus=tuple(replace(gpu, memory_used=0) for gpu in self.gpus), ram_available=self.ram_total)

    def describe(self) -> str:
        cards = [
            gpu.name if gpu.memory_total is None or gpu.shares_ram else f"{gpu.name} ({gib(gpu.memory_total)})"
            for gpu in self.gpus
        ]
        ram = "unknown RAM" if self.ram_total is None else f"{gib(self.ram_total)} of RAM"
        return ", ".join([*(cards or ["unknown GPUs" if self.gpu_problem else "no GPU"]), ram])
