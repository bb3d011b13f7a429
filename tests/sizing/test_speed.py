"""The speed that `fit` gives, and what a stored `bench` run does to it."""

import json
import statistics
from dataclasses import replace

import pytest

import qwenstack
from benchmarks.speed import Row, row_from
from qwenstack.cli.fit_output import Fit
from qwenstack.cli.output import json_text
from qwenstack.engines.plan import situation_of
from qwenstack.engines.speed import fitted_constants, speed_of
from qwenstack.facts.host import GIB, Gpu, Host
from qwenstack.facts.results import Case, Measurement, Speeds, Spread
from qwenstack.hub.lookup import Models
from qwenstack.measure.target import host_record
from qwenstack.state.runs import Run, Subject, save_run
from tests.sizing.gguf_maker import QWEN_27B, QWEN_35B, make_model
from tests.sizing.planning import UPSTREAM, bare, builtin, machine, report_on

MTP = "--spec-type draft-mtp --spec-draft-n-max 2"


def speed(recipe, host, ram_bandwidth=None):
    return speed_of(situation_of(recipe, host, Models(ask_hub=False)), ram_bandwidth)


def width(found):
    return found.high / found.low


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    designs = {"dense": QWEN_27B, "experts": QWEN_35B}
    files = {kind: make_model(folder / f"{kind}.gguf", replace(designs[kind], draft_layers=1)) for kind in designs}
    return lambda kind, flags="": bare(files[kind], f"-c 32768 -np 1 -ngl 999 {flags}", UPSTREAM)


def test_a_dense_model_stays_below_the_cards_bandwidth_and_slows_with_context():
    found = speed(builtin("dense-27b"), machine("rtx3090"))
    assert 28 < found.low < found.decode_tps < found.high < 936 / 16
    assert (found.empty.limit, found.full.context, found.notes) == ("gpu-bandwidth", 98304, ())
    assert found.full.decode_tps < 0.8 * found.decode_tps


def test_only_the_tensor_split_makes_two_cards_faster(served):
    one = speed(served("dense"), machine("rtx5090")).decode_tps
    layers, tensors = (speed(served("dense", f"-sm {way}"), machine("5090", "5090")) for way in ("layer", "tensor"))
    assert layers.decode_tps == pytest.approx(one)
    assert 1.3 * one < tensors.decode_tps < 2 * one


def test_the_slower_card_sets_the_pace_of_a_tensor_split(served):
    mixed, slow = (speed(served("dense", "-sm tensor"), machine(card, "5060ti")) for card in ("5090", "5060ti"))
    assert mixed.decode_tps == pytest.approx(slow.decode_tps)


def test_drafting_gains_more_on_a_dense_model_than_with_experts_in_ram(served):
    def gain(kind, flags):
        plain, drafting = (speed(served(kind, f"{flags} {more}"), machine("rtx4090")) for more in ("", MTP))
        return drafting.decode_tps / plain.decode_tps

    assert gain("experts", "-ncmoe 40") < 1.5 < gain("dense", "") < 3


def test_experts_in_ram_are_the_limit_and_its_bandwidth_narrows_the_range(served):
    host, recipe = machine("rtx5080"), served("experts", "-ncmoe 30")
    unknown, slow, fast = (speed(recipe, host, bandwidth) for bandwidth in (None, 40, 96))
    assert unknown.empty.limit == "ram-bandwidth"
    assert unknown.low < slow.decode_tps < fast.decode_tps < unknown.high
    assert width(fast) < width(unknown)
    assert ("--ram-bandwidth" in unknown.notes[0], fast.notes) == (True, ())


def test_the_expert_cache_gains_by_an_amount_that_is_less_certain(served):
    plain, cached = (
        speed(served("experts", f"-ncmoe 30 {f}"), machine("rtx5080"), 80) for f in ("", "--moe-cache-mib 3200")
    )
    assert (1.2 < cached.decode_tps / plain.decode_tps < 1.8, width(cached) > width(plain)) == (True, True)


def test_a_card_given_by_size_gets_a_range_that_holds_the_usual_cards_of_that_size():
    by_size = speed(builtin("dense-27b"), machine(24))
    for card in ("rtx3090", "rtx4090"):
        assert by_size.low < speed(builtin("dense-27b"), machine(card)).decode_tps < by_size.high
    assert "a card's name narrows" in by_size.notes[0]


@pytest.mark.parametrize("card", [12, 16, "h200", "rtx4070laptop"])
def test_no_range_is_too_wide_to_tell_anything(card):
    found = speed(builtin("qwen36-35b-12gb"), machine(card))
    assert max(map(width, (found.empty, found.full, found.prompt, found.first_token, found.total))) < 2.5


def test_a_power_limit_a_laptop_and_four_cards_cost_speed(served):
    def decoding(host, flags=""):
        return speed(served("dense", flags), host).decode_tps

    card = machine("rtx3090")
    held = replace(card, gpus=(replace(card.gpus[0], power_share=0.7),))
    assert 0.65 < decoding(held) / decoding(card) < 0.9
    assert decoding(machine("rtx5080laptop")) < 0.9 * decoding(machine("rtx5070ti"))  # of the same bandwidth
    assert decoding(machine(*["rtx3090"] * 4), "-sm tensor") < decoding(machine("rtx3090", "rtx3090"), "-sm tensor")


def test_prompts_are_slow_from_a_mapped_file_and_in_small_passes(served):
    def prompt(flags):
        return speed(served("experts", f"-ncmoe 20 {flags}"), machine("h200")).prompt.value

    best = prompt("-ub 2048 --load-mode none")
    assert (best / prompt("-ub 2048") > 2, best / prompt("-ub 512 --load-mode none") > 1.5) == (True, True)


def test_a_full_context_waits_longer_than_its_length_at_the_speed_of_a_short_prompt():
    found = speed(builtin("dense-27b"), machine("rtx4090"))
    assert 1.1 < found.first_token.value / (98304 / found.prompt.value) < 1.6


@pytest.mark.parametrize(
    ("name", "changes", "streams", "reported"),
    [
        ("qwen38-27b-team", {}, 4, 156),
        ("qwen38-27b-team", {}, 16, 368),
        ("dense-27b", {"parallel": 8, "context": 65536}, 4, 109),
        ("dense-27b", {"parallel": 8, "context": 65536}, 16, 141),
    ],
)
def test_the_total_is_near_what_an_owner_of_a_4090_measured(name, changes, streams, reported):
    found = qwenstack.fit(builtin(name, **changes), gpus="rtx4090", streams=streams).speed
    assert (found.streams, found.total.value) == (streams, pytest.approx(reported, rel=0.2))


def test_vllm_reads_only_the_chosen_experts_and_gains_from_a_second_card():
    plain = builtin("datacenter-80gb", speculative_tokens=0)
    one = speed(plain, machine("gb10", ram=128)).decode_tps
    assert 5 * 273 / 37.5 < one < 273 / 3
    pair = builtin("datacenter-80gb", speculative_tokens=0, flags={"tensor-parallel-size": 2})
    assert speed(pair, machine("l40s", "l40s")).decode_tps > speed(plain, machine("l40s", "l40s")).decode_tps


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        (Host((Gpu(0, "Orin (nvgpu)"),), ram_total=64 * GIB), "bandwidth of the Orin"),
        (machine(), "does not fit"),
        (machine(8), "does not fit"),
    ],
)
def test_without_a_speed_the_reason_is_given(host, reason):
    printed = json.loads(json_text(Fit.of_report(report_on(builtin("dense-27b"), host))))
    assert printed["speed"] is None
    assert reason in printed["no_speed"]


def test_the_text_the_json_and_the_library_agree():
    report = qwenstack.fit("dense-27b", gpus=["rtx3090"])
    printed, found = json.loads(json_text(Fit.of_report(report)))["speed"], report.speed
    assert (printed["decode_tps"], printed["low"], printed["high"]) == (found.decode_tps, found.low, found.high)
    assert f" {found.decode_tps:.0f}  ({found.low:.0f} to {found.high:.0f}), limited by" in "\n".join(report.lines())


@pytest.mark.parametrize("bandwidth", [0, -5, 6000, float("nan")])
def test_an_impossible_ram_bandwidth_is_refused(bandwidth):
    with pytest.raises(qwenstack.InputError, match="--ram-bandwidth"):
        qwenstack.fit("dense-27b", gpus=24, ram_bandwidth=bandwidth)


def test_the_shipped_constants_suit_the_public_reports(shared_file):
    files = (shared_file(f"cases/{name}.jsonl") for name in ("speeds", "speeds-3"))
    reports = (json.loads(line) for file in files for line in file.read_text().splitlines())
    rows = [row for row in map(row_from, reports) if isinstance(row, Row)]
    errors = [abs(row.predicted(fitted_constants()).decode_tps / row.reported - 1) for row in rows]
    assert len(rows) >= 68
    assert statistics.median(errors) < 0.1


class TestStoredRuns:
    HOST = replace(machine("rtx3090"), threads=16, architecture="amd64")

    @pytest.fixture(autouse=True)
    def this_machine(self, monkeypatch, tmp_path):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
        monkeypatch.setattr("qwenstack.preparing.hosts._docker_host", lambda *_: self.HOST)

    def store(self, recipe, by_depth, host=HOST, concurrency=1):
        measurements = [
            Measurement(
                case=Case(prompt=16, generate=16, depth=depth, concurrency=concurrency),
                generation_speed=Spread.of([measured]),
            )
            for depth, measured in by_depth.items()
        ]
        subject = Subject(name=recipe.name, recipe=recipe.to_data(), host=host_record(host))
        save_run(run := Run(kind="bench", subject=subject, speeds=Speeds(measurements=measurements)))
        return run.id

    def test_a_run_of_the_recipe_gives_its_speed_and_the_cost_of_context(self):
        self.store(builtin("dense-27b"), {0: 99})
        run = self.store(builtin("dense-27b"), {0: 20, 49152: 10})
        self.store(builtin("dense-27b", context=8192), {0: 99})
        found = qwenstack.fit("dense-27b").speed
        assert (found.decode_tps, found.full.decode_tps) == pytest.approx((20, 20 / 3), rel=0.01)
        assert (found.run, width(found) < 1.2 < width(found.full)) == (run, True)

    def test_a_run_of_a_like_recipe_scales_the_estimate(self):
        other = builtin("dense-27b", model_file="Qwen3.6-27B-Q3_K_M.gguf")
        before = qwenstack.fit("dense-27b").speed.decode_tps
        self.store(other, {0: speed(other, self.HOST).decode_tps / 2})
        assert qwenstack.fit("dense-27b").speed.decode_tps == pytest.approx(before / 2, rel=0.01)

    def test_a_described_machine_never_uses_a_run(self):
        self.store(builtin("dense-27b"), {0: 20})
        assert qwenstack.fit("dense-27b", gpus="rtx3090", ram=64).speed.run is None
        assert qwenstack.fit("dense-27b", ram=48).speed.run is None

    def test_runs_that_say_nothing_of_this_recipe_are_passed_over(self):
        self.store(builtin("dense-27b"), {0: 20}, replace(self.HOST, gpus=machine("rtx4090").gpus))
        self.store(builtin("dense-27b"), {0: 20}, replace(self.HOST, threads=8))
        self.store(builtin("dense-27b"), {0: 20}, concurrency=4)
        self.store(builtin("cpu-demo"), {0: 20})
        self.store(builtin("desktop-16gb", cpu_experts=40), {0: 20})
        assert qwenstack.fit("dense-27b").speed.run is None


@pytest.mark.parametrize("name", ["qwen3-embedding", "qwen3-reranker"])
def test_a_model_that_generates_nothing_gets_no_speed_of_generation(run, name):
    done = run("fit", name, "--gpu", "none", "--ram", "16")
    assert "Fits" in done.stdout and "models that generate" in done.stdout and "Tokens a second" not in done.stdout
