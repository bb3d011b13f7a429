"""How well `fit` predicts the speeds that other people have reported.

    python benchmarks/speed.py SPEEDS.jsonl [MORE.jsonl ...]

A source is one repository or one thread. Each source's rows are predicted with constants that were fitted without it,
and with a range that was fitted without it too. The constants for all rows, which are those of
qwenstack/engines/speed.toml, are printed last. The constants for prompts are set by hand, so that score is no test.

A row is used if `fit` can size its model's architecture and knows its cards, whatever its speed. The file's size is the
row's, or else a listed one, or else what the quant's nominal bits give. Where the row states no RAM bandwidth, split
mode, depth or power limit, it gets `fit`'s default, a split by layers, an empty context and full power.
"""

import json
import re
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import expm1, log, sqrt
from pathlib import Path
from typing import Any

import numpy
from ruamel.yaml import YAML
from scipy.optimize import least_squares

from qwenstack.engines import engine_for
from qwenstack.engines.bandwidths import bandwidths_of
from qwenstack.engines.decoding import Decoding
from qwenstack.engines.plan import situation_of
from qwenstack.engines.prompt_speed import reading_of
from qwenstack.engines.speed import Constants, Pass, estimate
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
    "other_makers_share": (0.5, 1),
    "cpu_share": (0.3, 1),
    "cache_share": (0.2, 1),
    "least_bits": (2, 5),
    "layer_ms": (0, 0.3),
    "expert_layer_ms": (0, 0.3),
    "slower_kernels": (1, 4),
    "checking_share": (0, 1),
    "exchange_ms": (0, 0.2),
    "further_card_ms": (0, 0.15),
    "handover_ms": (0, 0.4),
    "power_exponent": (0, 1),
    "laptop_share": (0.6, 1),
    "acceptance": (0.4, 0.9),
}
"""Each fit starts in the middle, so that it learns nothing from the shipped constants."""
PULL = 0.15
"""A constant at one of its bounds counts like a row with this error, so that a single row cannot drive it there."""
VISION_BYTES = 900_000_000
USUAL_WATTS = {"RTX 3090": 350}
ROWS_IN_RANGE = 0.85
"""The range is wide enough for this share of the other sources' held-out rows, so that 80% of new rows fall in it."""


@dataclass(frozen=True)
class Row:
    name: str
    source: str
    reported: float
    reported_prompt: float | None
    model: Model
    decoding: Decoding
    depth: int
    ram_bandwidth: float | None

    @cached_property
    def bandwidths(self) -> dict[Gpu | None, float]:
        return {memory: usual for memory, (_, usual, _) in bandwidths_of(self.decoding, self.ram_bandwidth).items()}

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
    model = Model(
        shape, spread(shape, size), report["model"], vision_bytes=VISION_BYTES if report["engine"] == "vllm" else 0
    )
    watts = re.search(r"(?:limited to|capped at) (\d+) W", report["note"] or "")
    share = int(watts[1]) / USUAL_WATTS[cards[0].name] if watts else None
    host = Host(tuple(replace(card.as_gpu(n), power_share=share) for n, card in enumerate(cards)), ram_total=128 * GIB)
    situation = situation_of(recipe_of(report, cards[0].maker), host, OneModel(model), must_size=True)
    decoding = engine_for(situation.recipe).sizing.decoding(situation, model)
    assert decoding and len(situation.gpus) == len(cards), report["id"]
    ram = re.search(r"(\d+) GB/s", report["ram"] or "")
    address = re.sub(r"^https://(github.com|www.reddit.com/r/\w+)/", "", report["source"])
    source = re.split(r"[ #]", "/".join(address.split("/")[:2]))[0]
    speeds, depth = (report["decode_tps"], report["prefill_tps"]), report["context_depth"] or 0
    return Row(report["id"], source, *speeds, model, decoding, depth, float(ram[1]) if ram else None)


def recipe_of(report: dict[str, Any], maker: str) -> Recipe:
    drafts = int(report["speculative"].partition("-")[2] or (2 if report["speculative"] == "mtp" else 0))
    if report["engine"] == "vllm":
        data = {"engine": "vllm", "image": load_recipe("gb10-nvfp4").image, "speculative_tokens": drafts}
        flags = f"--tensor-parallel-size {len(report['gpu'])}"
    else:
        data = {"engine": "llamacpp", "image": "ghcr.io/ggml-org/llama.cpp:server-cuda-b12651", "model_file": "x.gguf"}
        layers = re.search(r"(\d+) of \d+ layers on the GPU", report["note"] or "")
        passes = re.search(r"-ub \d+", report["note"] or "")
        flags = f"-ngl {layers[1] if layers else 999} {passes[0] if passes else ''} --load-mode none"
        flags += f" --n-cpu-moe {report['cpu_moe'] or 0} --split-mode {report['split'] or 'layer'}"
        flags += f" --spec-type draft-mtp --spec-draft-n-max {drafts}" if drafts else ""
    return recipe_from_data(data | {"model": report["model"], "maker": maker, "flags": flags.split()}, "row")


def fitted(rows: Sequence[Row]) -> Constants:
    """Least squares of the relative errors, in which a row that is more than 10% out counts for less."""

    least, most = numpy.array(list(BOUNDS.values())).T

    def constants(values: Sequence[float]) -> Constants:
        return Constants(**dict(zip(BOUNDS, map(float, values), strict=True)), error=0)

    def errors(values: Sequence[float]) -> Any:
        tried = constants(values)
        speeds = [Pass(row.decoding, row.model, row.bandwidths, tried).speed(row.depth) / row.reported for row in rows]
        return numpy.concatenate([numpy.log(speeds), PULL * (2 * numpy.array(values) - least - most) / (most - least)])

    found = least_squares(
        errors, (least + most) / 2, bounds=(least, most), x_scale=most - least, loss="soft_l1", f_scale=0.1, ftol=1e-4
    )
    return constants(found.x)


def error_of(held_out: Sequence[tuple[Row, Constants]]) -> float:
    """The least error with which the range holds enough of these rows."""

    def needed(row: Row, constants: Constants) -> float:
        rate = row.predicted(constants)
        end = rate.low if row.reported < rate.decode_tps else rate.high
        return sqrt(max(log(row.reported / rate.decode_tps) ** 2 - log(end / rate.decode_tps) ** 2, 0))

    return expm1(numpy.quantile([needed(*each) for each in held_out], ROWS_IN_RANGE))


def summary(title: str, scored: Sequence[tuple[Row, Rate]]) -> str:
    errors = [abs(rate.decode_tps / row.reported - 1) for row, rate in scored]
    inside = sum(rate.low <= row.reported <= rate.high for row, rate in scored)
    widths = [rate.high / rate.low for _, rate in scored]
    return (
        f"{title}: median error {statistics.median(errors):.1%}, worst {max(errors):.0%}; {inside} of {len(scored)} "
        f"({inside / len(scored):.0%}) inside a range of {statistics.median(widths):.2f} times, "
        f"at most {max(widths):.2f}"
    )


def prompt_summary(rows: Sequence[Row]) -> str:
    errors = [
        abs(512 / reading_of(row.decoding, row.model, row.bandwidths).seconds(512, row.depth) / row.reported_prompt - 1)
        for row in rows
        if row.reported_prompt
    ]
    return f"Prompts: {len(errors)} rows, median error {statistics.median(errors):.0%}, worst {max(errors):.0%}"


def main(files: Sequence[str]) -> None:
    reports = {Path(file).name: Path(file).read_text(encoding="utf-8").splitlines() for file in files}
    read = [(file, report["id"], row_from(report)) for file in reports for report in map(json.loads, reports[file])]
    rows = [row for _, _, row in read if isinstance(row, Row)]
    sources = dict.fromkeys(row.source for row in rows)
    without = {source: fitted([row for row in rows if row.source != source]) for source in sources}
    held_out = [(row, without[row.source]) for row in rows]
    errors = {source: error_of([each for each in held_out if each[0].source != source]) for source in sources}
    scored = [(row, row.predicted(replace(constants, error=errors[row.source]))) for row, constants in held_out]
    print(f"{'row':<34}{'reported':>9}{'predicted':>10}{'error':>7}  range")
    for row, rate in scored:
        figures = f"{row.reported:>9.1f}{rate.decode_tps:>10.1f}{rate.decode_tps / row.reported - 1:>+7.0%}"
        outside = "" if rate.low <= row.reported <= rate.high else ", outside"
        print(f"{row.name:<34}{figures}  {rate.low:.0f} to {rate.high:.0f}{outside}")
    print(f"\n{len(rows)} of {len(read)} rows are used, from {len(sources)} sources. Left out:")
    print(*(f"  {name}: {reason}" for _, name, reason in read if isinstance(reason, str)), sep="\n")
    for file in reports:
        names = {name for origin, name, _ in read if origin == file}
        print(summary(file, [each for each in scored if each[0].name in names]))
    print(summary("Dense models", [each for each in scored if not each[0].model.shape.experts]))
    print(summary("Mixtures of experts", [each for each in scored if each[0].model.shape.experts]))
    print(summary("All", scored), prompt_summary(rows), "", sep="\n")
    for name, value in vars(replace(fitted(rows), error=error_of(held_out))).items():
        print(f"{name} = {value:.3g}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
