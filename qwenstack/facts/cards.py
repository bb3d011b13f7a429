"""The card table, and hosts that are described with it rather than probed, as `--gpu` and `--ram` give them."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from qwenstack.errors import InputError
from qwenstack.facts.host import GIB, MIB, Gpu, Host

MAX_GPUS = 16
_SIZE = re.compile(r"(\d{1,5}(?:[.,]\d{1,2}|\.\d{3,9})?) ?(?:g|gb|gib)?")
_LARGEST_GPU_GIB = 1024
_SIZE_IN_NAME = re.compile(r"\b(\d{1,3}) ?gi?b?\b")
_IDLE_WORDS = re.compile(
    r"nvidia|geforce|tesla|amd|radeon|intel|\((r|tm)\)|graphics|gpu|generation|blackwell|workstation|edition"
    r"|sxm\d?|hbm\de?|[\s_()-]"
)
_SOLD_SIZES = (4, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 80, 94, 96, 128, 141, 180)
_SERIES = re.compile(r"^(rtx|gtx|rx|arc)")


@dataclass(frozen=True)
class Card:
    name: str
    maker: str
    mib: int
    bandwidth: int
    """In GB a second."""
    capability: int | None = None
    also: Sequence[str] = ()
    pci: Sequence[str] = ()
    is_unified: bool = False

    @property
    def gigabytes(self) -> int:
        """As it is sold. The driver and error correction hide some of it."""
        return next((size for size in _SOLD_SIZES if size * 1024 >= self.mib), round(self.mib / 1024))

    def as_gpu(self, index: int = 0) -> Gpu:
        return Gpu(index, self.name, self.mib * MIB, 0, self.capability, maker=self.maker, is_unified=self.is_unified)


@cache
def all_cards() -> tuple[Card, ...]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(Card(name, maker, **entry) for maker, table in tables.items() for name, entry in table.items())


def card_named(text: str) -> Card | None:
    """By a name as people type it. A size in the name must be one that the card is sold with."""
    name, size = _plain(text), _SIZE_IN_NAME.search(text.lower())
    typed = f"{name}{size[1]}gb" if size else name
    for key, cards in _by_name().items():
        for card in cards:
            if typed in (key, f"{key}{card.gigabytes}gb", f"{key}{card.gigabytes}g"):
                return card
    return None


def card_with_id(maker: str, pci_id: str) -> Card | None:
    ids = {pci_id, pci_id.partition(":")[0]}
    return next((card for card in all_cards() if card.maker == maker and ids.intersection(card.pci)), None)


@lru_cache(maxsize=64)
def card_of(gpu: Gpu) -> Card | None:
    """The driver gives every size of a card the same name, so its memory tells them apart."""
    cards = _by_name().get(_plain(gpu.name), [])
    return min(cards, key=lambda card: abs(card.mib * MIB - (gpu.memory_total or card.mib * MIB)), default=None)


@cache
def _by_name() -> dict[str, list[Card]]:
    named: dict[str, list[Card]] = {}
    for card in all_cards():
        for name in (card.name, *card.also):
            named.setdefault(_plain(name), []).append(card)
    return named


def described_host(gpus: Sequence[str], ram: str | None) -> Host:
    """An empty machine. Without `ram` its RAM is unknown, unless the GPU shares it."""
    if len(gpus) > MAX_GPUS:
        raise InputError(f"At most {MAX_GPUS} GPUs can be sized.", "Give fewer --gpu options.")
    cards = tuple(_gpu(index, text) for index, text in enumerate(text for text in gpus if text.lower() != "none"))
    shared = next((gpu for gpu in cards if gpu.shares_ram), None)
    if shared and any(gpu.name != shared.name for gpu in cards):
        raise InputError(f"A {shared.name} cannot be combined with other cards.", "Give it as the only --gpu.")
    # A Spark is sold as 128 GB, and its pool is smaller.
    sizes = [None if ram is None else ram_bytes(ram), shared.memory_total if shared else None]
    total = min(filter(None, sizes), default=None)
    return Host(gpus=(shared,) if shared else cards, ram_total=total, ram_available=total)


def ram_bytes(text: str) -> int:
    if not (size := _gibibytes(text)):
        raise InputError(f"--ram {text[:40]} is not a size.", "Give GiB, such as --ram 64.")
    return round(size * GIB)


def _gibibytes(text: str) -> float | None:
    found = _SIZE.fullmatch(text.strip().lower())
    return float(found[1].replace(",", ".")) if found else None


def _gpu(index: int, text: str) -> Gpu:
    if (size := _gibibytes(text)) and size <= _LARGEST_GPU_GIB:
        return Gpu(index, "card", round(size * GIB), 0, maker="")
    if card := card_named(text):
        return card.as_gpu(index)
    nearest = difflib.get_close_matches(_plain(text)[:40], _by_name(), n=3)
    names = [_by_name()[key][0].name.lower().replace(" ", "") for key in nearest] or ["rtx3090", "h100", "gb10"]
    raise InputError(
        f"--gpu {text[:40]} is neither a size in GiB nor a card that qwenstack knows.",
        f"Give its memory, such as --gpu 16, or a name such as {', '.join(names)}.",
    )


def _plain(name: str) -> str:
    """Without its size, its series and the words that only some people write."""
    words = _SIZE_IN_NAME.sub("", name.lower()).replace("mobile", "laptop")
    return _SERIES.sub("", _IDLE_WORDS.sub("", words))
