"""What `init --json` prints."""

from pathlib import Path
from typing import Any, Self

from qwenstack.cli.json_outputs import Output
from qwenstack.facts.setups import PublicSetup
from qwenstack.sizing.choice import Choice, RankedModel


class Alternative(Output):
    model: str
    quant: str
    engine: str
    score: float
    """The model's published result for the aim, at full precision."""
    benchmark: str
    score_is_estimated: bool
    loss_percent: float
    """What the quant loses of that score."""
    loss_is_measured: bool
    licence: str
    rank: int
    """The model's place by that score among those that can be picked; 1 is the best."""
    bits: float
    context: int
    decode_tps: float | None
    total_tps: float | None
    """Of as many requests at once as the aim has."""
    download_bytes: int
    extends: str
    changes: dict[str, Any]

    @classmethod
    def of_option(cls, option: RankedModel) -> Self:
        found, measured = option.candidate, option.candidate.weights.loss
        return cls.of(
            option,
            model=option.entry.title,
            quant=found.quant,
            engine=found.situation.recipe.engine,
            score=option.score.value,
            benchmark=option.score.benchmark,
            score_is_estimated=bool(option.score.estimate),
            loss_percent=measured.percent if measured else round(found.loss, 1),
            loss_is_measured=bool(measured),
            licence=option.entry.licence,
            bits=round(found.model.bits, 1),
            context=found.context,
            decode_tps=round(found.speed.decode_tps, 1) if found.speed else None,
            total_tps=round(found.speed.total.value, 1) if found.speed else None,
            download_bytes=found.download,
        )


class ChosenRecipe(Output):
    extends: str
    changes: dict[str, Any]
    reasons: list[str]
    file: Path | None
    options: list[Alternative]
    """The rows of the table, the best first."""
    row: int
    """The one that was taken, from 1."""
    others: list[PublicSetup]
    """Set-ups on other servers that suit the host, with their authors' figures."""

    @classmethod
    def of_choice(cls, choice: Choice, file: Path | None) -> Self:
        return cls.of(choice, file=file, options=[Alternative.of_option(option) for option in choice.options])
