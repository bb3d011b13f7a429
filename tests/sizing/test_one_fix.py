"""What does not fit gets one fix, the one that costs least."""

from tests.sizing.planning import builtin, machine, report_on


def test_one_fix_is_printed_and_the_others_stay_in_the_report():
    report = report_on(builtin("turboquant"), machine(16, 10))
    printed = "\n".join([*report.lines(), *map(str, report.findings)])
    assert (printed.count("--set"), "--set tensor_split=" in printed) == (1, True)
    assert len(report.remedies) > 1


def test_an_idle_card_comes_before_smaller_weights():
    report = report_on(builtin("datacenter-80gb"), machine(40, 40))
    assert report.remedies[0].changes == {"flags": {"tensor-parallel-size": 2}}


def test_another_split_is_combined_with_a_cheap_change_before_the_context_shrinks():
    exact = builtin("dense-27b", tensor_split=[1, 1], cache_type_k="f16", cache_type_v="f16", context=131072)
    first, *others = report_on(exact, machine(10, 14)).remedies
    assert first.changes.keys() == {"tensor_split", "cache_type_k", "cache_type_v"}
    assert any("context" in step.changes for step in others)
