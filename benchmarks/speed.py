"""How well `fit` predicts the decoding speeds that other people have reported.

    python benchmarks/speed.py SPEEDS.jsonl

Each card's rows are predicted with constants that were fitted to the rows without that card. A row with two kinds of
card is left out with each, and scored with the first. The constants for all rows, which are those of
qwenstack/engines/speed.toml, are printed last.

A row is used if `fit` can size its model's architecture and knows its cards, whatever its speed. The file's size is the
row's, or else a listed one, or else what the quant's nominal bits give. Where the row states no RAM bandwidth, split
mode or depth, it gets `fit`'s default, a split by layers and an empty context.
"""

import json
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy
from ruamel.yaml import YAML
from scipy.optimize import least_squares

from qwenstack.engines import engine_for
from qwenstack.engines.decoding import Decoding
from qwenstack.engines.plan import situation_of
from qwenstack.engines.speed import Constants, Pass, bandwidth_ranges, estimate
from qwenstack.facts.cards import card_named
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.models.from_config import shape_from_config, spread
from qwenstack.facts.models.shape import Model
from qwenstack.facts.speed import Rate
from qwenstack.loading import load_recipe, recipe_from_data
from qwenstack.recipe.schema import Recipe

MODELS = YAML(typ="safe").load(Path(__file__).with_name("speed_models.yml"))
NOMINAL_BITS = {"IQ3_S": 3.44, "INT4": 4.5, "Q4_K_M": 4.85, "Q6_K": 6.56}
BOUNDS = {
    "bandwidth_share": (0.5, 1),
    "cache_share": (0.2, 1),
    "least_bits": (2, 5),
    "layer_ms": (0, 0.3),
    "expert_layer_ms": (0, 0.3),
    "slower_kernels": (1, 4),
    "checking_share": (0, 1),
    "exchange_ms": (0, 0.2),
    "handover_ms": (0, 0.4),
    "acceptance": (0.4, 0.9),
}
"""Each fit starts in the middle, so that it learns nothing from the shipped constants."""
ROWS_IN_RANGE = 0.85
"""The range is wide enough for this share of the other cards' held-out rows, so that 80% of new rows fall in it."""


@dataclass(frozen=True)
class Row:
    name: str
    cards: list[str]
    reported: float
    model: Model
    decoding: Decoding
    depth: int
    ram_bandwidth: float | None

    @cached_property
    def bandwidths(self) -> dict[Gpu | None, float]:
        return {memory: usual for memory, (_, usual, _) in bandwidth_ranges(self.decoding, self.ram_bandwidth).items()}

    def predicted(self, constants: Constants) -> Rate:
        speed = estimate(self.decoding, self.model, self.depth, self.ram_bandwidth, constants)
        assert speed, speed
        return speed.full


@dataclass(frozen=True)
class OneModel:
    model: Model

    def of(self, recipe: Recipe) -> Model:
        return self.model


def row_from(report: dict[str, Any]) -> Row | str:
    """The row, or why it is left out."""
    known = next((entry for pattern, entry in MODELS.items() if re.search(pattern, report["model"])), None)
    if known is None:
        return "fit cannot size this model's architecture"
    cards = [card for name in report["gpu"] if (card := card_named(name))]
    if len(cards) < len(report["gpu"]):
        return "a card is not in the table"
    shape = shape_from_config(known["config"], report["model"])
    bits = next((bits for name, bits in NOMINAL_BITS.items() if name in report["quant"]), 0)
    listed = report["file_gb"] or known.get("gigabytes", {}).get(report["quant"])
    if not (size := round(listed * 1e9 if listed else shape.parameters * bits / 8)):
        return "the size of its file is not known"
    model = Model(shape, spread(shape, size), report["model"])
    host = Host(tuple(card.as_gpu(index) for index, card in enumerate(cards)), ram_total=128 * GIB)
    situation = situation_of(recipe_of(report), host, OneModel(model), must_size=True)
    decoding = engine_for(situation.recipe).decoding(situation, model)
    assert decoding
    ram = re.search(r"(\d+) GB/s", report["ram"] or "")
    names, depth = [card.name for card in cards], report["context_depth"] or 0
    return Row(report["id"], names, report["decode_tps"], model, decoding, depth, float(ram[1]) if ram else None)


def recipe_of(report: dict[str, Any]) -> Recipe:
    drafts = int(report["speculative"].partition("-")[2] or 0)
    if report["engine"] == "vllm":
        data = {"engine": "vllm", "image": load_recipe("gb10-nvfp4").image, "speculative_tokens": drafts}
        flags = f"--tensor-parallel-size {len(report['gpu'])}"
    else:
        data = {"engine": "llamacpp", "image": "ghcr.io/ggml-org/llama.cpp:server-cuda-b12651", "model_file": "x.gguf"}
        flags = f"-ngl 999 --n-cpu-moe {report['cpu_moe'] or 0} --split-mode {report['split'] or 'layer'}"
        flags += f" --spec-type draft-mtp --spec-draft-n-max {drafts}" if drafts else ""
    return recipe_from_data(data | {"model": report["model"], "flags": flags.split()}, "row")


def fitted(rows: Sequence[Row]) -> Constants:
    """Least squares of the relative errors, in which a row that is more than 10% out counts for less."""

    def constants(values: Sequence[float]) -> Constants:
        return Constants(**dict(zip(BOUNDS, map(float, values), strict=True)), error=0)

    def errors(values: Sequence[float]) -> Any:
        tried = constants(values)
        return numpy.log(
            [Pass(row.decoding, row.model, row.bandwidths, tried).speed(row.depth) / row.reported for row in rows]
        )

    least, most = numpy.array(list(BOUNDS.values())).T
    found = least_squares(
        errors, (least + most) / 2, bounds=(least, most), x_scale=most - least, loss="soft_l1", f_scale=0.1, ftol=1e-4
    )
    return constants(found.x)


def error_of(held_out: Sequence[tuple[Row, Constants]]) -> float:
    rates = [(row.predicted(constants), row.reported) for row, constants in held_out]
    misses = [max(rate.low / reported, reported / rate.high, 1) - 1 for rate, reported in rates]
    return float(numpy.quantile(misses, ROWS_IN_RANGE))


def main(file: str) -> None:
    reports = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
    read = {report["id"]: row_from(report) for report in reports}
    rows = [row for row in read.values() if isinstance(row, Row)]
    cards = dict.fromkeys(row.cards[0] for row in rows)
    without = {card: fitted([row for row in rows if card not in row.cards]) for card in cards}
    held_out = [(row, without[row.cards[0]]) for row in rows]
    scored = []
    for row, constants in held_out:
        error = error_of([other for other in held_out if row.cards[0] not in other[0].cards])
        scored.append((row, row.predicted(replace(constants, error=error))))
    print(f"{'row':<34}{'reported':>9}{'predicted':>10}{'error':>7}  range")
    for row, rate in scored:
        figures = f"{row.reported:>9.1f}{rate.decode_tps:>10.1f}{rate.decode_tps / row.reported - 1:>+7.0%}"
        outside = "" if rate.low <= row.reported <= rate.high else ", outside"
        print(f"{row.name:<34}{figures}  {rate.low:.0f} to {rate.high:.0f}{outside}")
    print(f"\n{len(rows)} of {len(reports)} rows are used. Left out:")
    print(*(f"  {name}: {reason}" for name, reason in read.items() if isinstance(reason, str)), sep="\n")
    for title, kinds in {"Dense": [False], "Expert": [True], "All": [False, True]}.items():
        part = [(row.reported, rate) for row, rate in scored if bool(row.model.shape.experts) in kinds]
        errors = [abs(rate.decode_tps / reported - 1) for reported, rate in part]
        inside = sum(rate.low <= reported <= rate.high for reported, rate in part)
        print(
            f"{title} models: median error {statistics.median(errors):.1%}, worst {max(errors):.0%}; "
            f"{inside} of {len(part)} rows ({inside / len(part):.0%}) inside the range"
        )
    print(f"The range's upper end is {statistics.median(r.high / r.low for _, r in scored):.2f} times its lower end.\n")
    print(
        *(f"{name} = {value:.3g}" for name, value in vars(replace(fitted(rows), error=error_of(held_out))).items()),
        sep="\n",
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
