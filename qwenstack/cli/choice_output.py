"""What `init --json` prints."""

from pathlib import Path
from typing import Any, Self

from qwenstack.cli.json_outputs import Output
from qwenstack.sizing.choose import Choice, RankedModel


class Alternative(Output):
    model: str
    quant: str
    rank: int
    """The model's place by its maker's published scores; 1 is the best."""
    bits: float
    context: int
    decode_tps: float | None
    download_bytes: int
    extends: str
    changes: dict[str, Any]

    @classmethod
    def of_option(cls, option: RankedModel) -> Self:
        found = option.candidate
        return cls.of(
            option,
            model=option.entry.title,
            quant=found.quant,
            bits=round(found.bits, 1),
            context=found.context,
            decode_tps=round(found.speed.decode_tps, 1) if found.speed else None,
            download_bytes=found.download,
        )


class ChosenRecipe(Output):
    extends: str
    changes: dict[str, Any]
    reasons: list[str]
    file: Path | None
    options: list[Alternative]
    """The choice itself, and then the runners-up."""

    @classmethod
    def of_choice(cls, choice: Choice, file: Path | None) -> Self:
        return cls.of(choice, file=file, options=[Alternative.of_option(option) for option in choice.options])
