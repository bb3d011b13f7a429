"""What is known of the fork holds for its pinned commit, so another ref is warned about and never refused."""

import pytest

from qwenstack.engines import lint
from qwenstack.facts.targets import target_named
from qwenstack.loading import load_recipe

PIN = target_named("turboquant").repository.commit
NEWER_FEATURES = {"speculative_tokens=2": "mtp-unsupported", "cache_type_v=turbo5": "unsupported-cache-type"}


@pytest.mark.parametrize(("setting", "code"), NEWER_FEATURES.items())
@pytest.mark.parametrize(
    ("ref", "severity"),
    [("null", "error"), (PIN, "error"), ("tqp-v0.4.0", "warning"), ("bcb85fc3a", "warning")],
)
def test_a_newer_feature_is_refused_only_on_the_pin(setting, code, ref, severity):
    findings = lint(load_recipe("turboquant", [setting, f"build_ref={ref}"]))
    assert [finding.severity for finding in findings if finding.code == code] == [severity]
    assert any(finding.severity == "error" for finding in findings) == (severity == "error")
