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
from qwenstack.plain import bytes_in

MAX_GPUS = 16
_LARGEST_GPU_GIB = 288
_MOST_PLAIN_RAM_GIB = 1024
_COPIES = re.compile(r"(\d{1,2}) ?[x\u00d7*] ?(.+)|(.+?)(?: x|[\u00d7*]|(?<=[\db])x) ?(\d{1,2})", re.IGNORECASE)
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
    gpus = [card for text in gpus for card in _listed(text)]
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
    if not (size := _size(text)):
        raise InputError(f"--ram {text[:40]} is not a size.", "Give GiB, such as --ram 64.")
    if text.strip().isdecimal() and size > _MOST_PLAIN_RAM_GIB * GIB:
        raise InputError(f"--ram {text} could be MiB or GiB.", f"Write {text}MiB or {text}GiB.")
    return size


def _size(text: str) -> int | None:
    """In bytes. A number without a unit is GiB."""
    text = re.sub(r",(?=\d\d?(?!\d))", ".", text.strip())
    return bytes_in(text) or bytes_in(f"{text}g")


def _listed(text: str) -> list[str]:
    """The cards that one --gpu names: `2x3090` and `rtx3090,rtx3090` are two, and `15,9` is one size."""
    pair = re.fullmatch(r"(\d{1,3}),(\d\d?)( ?g\w*)?", text.strip().lower())
    if pair and not (int(pair[1]) in _SOLD_SIZES and int(pair[2]) in _SOLD_SIZES):
        return [text]
    if pair and len(pair[2]) == 1:
        fix = f"Write --gpu {pair[1]} --gpu {pair[2]}, or --gpu {pair[1]}.{pair[2]}."
        raise InputError(f"--gpu {text} could be two cards or one size.", fix)
    cards: list[str] = []
    for part in map(str.strip, re.split(r"[,+]", text)):
        copies = None if card_named(part) else _COPIES.fullmatch(part)
        count = int(copies[1] or copies[4]) if copies else 0
        cards += [copies[2] or copies[3]] * count if copies and count else [part]
    return cards


def _gpu(index: int, text: str) -> Gpu:
    size = _size(text)
    if size is not None and size < GIB:
        fix = "--gpu describes a card, such as --gpu 16. To choose this host's cards: --set container.gpus=0,1"
        raise InputError(f"--gpu {text[:40]} is too small for a card's memory.", fix)
    if size and (size <= _LARGEST_GPU_GIB * GIB or not text.isdecimal()):
        return Gpu(index, "card", size, 0, maker="")
    if card := card_named(text):
        return card.as_gpu(index)
    nearest = difflib.get_close_matches(_plain(text)[:40], _by_name(), n=3)
    names = [_by_name()[key][0].name.lower().replace(" ", "") for key in nearest] or ["rtx3090", "h100", "gb10"]
    raise InputError(
        f"--gpu {text[:40]} is neither a size in GiB nor a card that qwenstack knows.",
        f"Give its memory, such as --gpu 16 or --gpu 24576MiB, or a name such as {', '.join(names)}.",
    )


def _plain(name: str) -> str:
    """Without its size, its series and the words that only some people write."""
    words = _SIZE_IN_NAME.sub("", name.lower()).replace("mobile", "laptop")
    return _SERIES.sub("", _IDLE_WORDS.sub("", words))
