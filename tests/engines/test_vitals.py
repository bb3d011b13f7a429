"""What engines tell of their work, and where the watch for a hang is left out."""

import pytest

from qwenstack import load_recipe
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.compose.render import render
from qwenstack.engines import engine_named
from qwenstack.engines.activity import Activity, counters_in
from qwenstack.loading import with_changes

LOG = """\
I slot launch_slot_: id  0 | task 0 | processing task, is_child = 0
I slot launch_slot_: id  1 | task 3 | processing task, is_child = 0
I slot print_timing: id  0 | task 0 | prompt eval time =     892.27 ms /   100 tokens (8.92 ms per token)
I slot print_timing: id  0 | task 0 |        eval time =      90.00 ms /    21 tokens (4.28 ms per token)
I slot print_timing: id  0 | task 0 |       total time =     982.28 ms /   121 tokens
I slot print_timing: id  0 | task 0 | draft acceptance = 0.75000 (   12 accepted /    16 generated), mean len =  2.50
I slot      release: id  0 | task 0 | stop processing: n_tokens = 1020, truncated = 0
"""
METRICS = """\
vllm:num_requests_running{engine="0"} 2.0
vllm:num_requests_waiting{engine="0"} 5.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:prefix_cache_queries_total{engine="0"} 1000.0
vllm:prefix_cache_hits_total{engine="0"} 900.0
vllm:spec_decode_num_draft_tokens_total{engine="0"} 16.0
vllm:spec_decode_num_accepted_tokens_total{engine="0"} 12.0
"""


def test_activity():
    llamacpp, vllm = engine_named("llamacpp"), engine_named("vllm")
    assert llamacpp.vitals.activity(lambda: LOG, lambda: {"requests_deferred": 5}) == Activity(
        1, 5, 0.9, 0.75, pytest.approx(21 / 0.09), 1020
    )
    assert llamacpp.vitals.activity(str, pytest.fail) == Activity(0, 0), (
        "an idle server may be asleep, so it is not asked"
    )
    log = "".join(f"Avg generation throughput: {speed} tokens/s\n" for speed in (12.5, 40.1, 0.0))
    assert vllm.vitals.activity(lambda: log, lambda: counters_in(METRICS)) == Activity(
        2, 5, 0.9, 0.75, 40.1, None, 0.25
    )
    assert vllm.vitals.activity(pytest.fail, dict) == Activity()


@pytest.mark.parametrize("name", ["cpu-demo", "datacenter-80gb"])
@pytest.mark.parametrize(
    ("changes", "watched"),
    [
        ({}, (True, True)),
        ({"health": {"hang_after": 0}}, (False, False)),
        ({"container": {"restart": "no"}}, (False, True)),
    ],
)
def test_the_watch_can_be_turned_off(name, changes, watched):
    recipe = with_changes(load_recipe(name), changes)
    files = render(recipe), render_kubernetes(recipe)
    assert tuple("/etc/qwenstack/probe" in text for text in files) == watched
    assert "kill -" not in files[1]
