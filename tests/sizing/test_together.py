from qwenstack.cli.fit_output import Fit
from qwenstack.loading import load_recipe
from tests.sizing.planning import beside, machine, report_on

GIB = 1 << 30
SMALL = "{model: unsloth/Qwen3-0.6B-GGUF, model_file: Qwen3-0.6B-Q8_0.gguf, context: 4k, speculative_tokens: 0}"


def several(*settings):
    listed = ["more_models.twin.context=8k", f"more_models.small={SMALL}"]
    return load_recipe("desktop-16gb", ["gpu_layers=999", "cpu_experts=0", "context=8k", *listed, *settings])


def card_for(*names):
    """Just large enough for these."""
    plans = report_on(several(), machine(200)).together.plans
    first, *_ = plans
    return machine(round(sum(plans[name or first].gpu_bytes for name in names) / GIB) + 2, ram=128)


def test_the_limit_holds_for_any_models_and_groups_say_what_else_fits():
    pair = report_on(several(), card_for("twin", "small"))
    first = pair.recipe.served_name
    assert pair.fits
    assert (pair.together.limit, pair.together.groups) == (1, [(first, "small"), ("twin", "small")])
    assert f"Loaded together: {first} + small; twin + small." in pair.lines()
    everything = Fit.of_report(report_on(several(), card_for(None, "twin", "small"))).together
    assert (everything.limit, everything.groups) == (3, [[first, "twin", "small"]])


def test_a_limit_that_is_too_high_does_not_fit():
    report = report_on(several("loaded_models=2"), card_for("twin", "small"))
    assert not Fit.of_report(report).fits
    assert report.findings[-1].fix == "--set loaded_models=1"


def test_one_model_that_does_not_fit_is_named_with_its_own_fix():
    report = report_on(
        several("more_models.twin.context=256k", "cache_type_k=f16", "cache_type_v=f16"), card_for("twin")
    )
    (found,) = [each for each in report.findings if each.severity == "error"]
    assert not report.fits
    assert found.cause.startswith("Model twin: ")
    assert found.fix.startswith("--set more_models.twin.")


def test_a_neighbour_counts_with_as_many_models_as_it_may_load():
    one, two = (beside(machine(200), [several(f"loaded_models={n}")], []).gpus[0].memory_used for n in (1, 2))
    assert two == 2 * one
