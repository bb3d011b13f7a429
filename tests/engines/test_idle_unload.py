import pytest

from qwenstack.engines import engine_for, lint
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe, recipe_from_data


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("10m", 600), ("10 Minutes", 600), ("1h30m", 5400), ("1.5h", 5400), ("45", 45), ("90s", 90), ("never", None)],
)
def test_a_time_becomes_seconds(typed, seconds):
    recipe = load_recipe("cpu-demo", [f"idle_unload={typed}"])
    command = " ".join(engine_for(recipe).launch(recipe).argv)
    assert f"--sleep-idle-seconds {seconds}" in command if seconds else "sleep" not in command
    assert recipe_from_data(recipe.to_data(), "stored") == recipe


@pytest.mark.parametrize("typed", ["soon", "true", "-5", "10ms", "1,5h", "0s", "999999999h"])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(InputError, match="idle_unload should be"):
        load_recipe("cpu-demo", [f"idle_unload={typed}"])


def test_the_engines_own_flag_is_the_same_setting():
    assert load_recipe("cpu-demo", engine_flags=["--sleep-idle-seconds", "30"]).idle_unload == 30
    assert load_recipe("cpu-demo", ["idle_unload=1m"], ["--sleep-idle-seconds", "-1"]).idle_unload is None


def test_vllm_refuses_it_with_the_reason():
    with pytest.raises(InputError, match="does not wake for a request"):
        load_recipe("gb10-fp8", ["idle_unload=10m"])


@pytest.mark.parametrize(("version", "severities"), [("b9246", ["error"]), ("b9246?", ["warning"]), ("b12407", [])])
def test_monitoring_needs_a_build_whose_metrics_do_not_wake_it(version, severities):
    recipe = load_recipe("cpu-demo", ["idle_unload=10m", "addons=monitoring", f"engine_version={version}"])
    assert [found.severity for found in lint(recipe) if found.code == "metrics-wake"] == severities
