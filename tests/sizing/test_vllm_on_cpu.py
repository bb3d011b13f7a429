"""vLLM with `container.gpus: none`."""

import pytest

from qwenstack.engines import engine_for
from qwenstack.facts.host import GIB
from qwenstack.loading import with_changes
from tests.sizing.planning import builtin, codes, machine, plan, report_on

CPU_IMAGE = "vllm/vllm-openai-cpu:v0.28.0"


def on_cpu(**changes):
    return builtin("datacenter-80gb", **{"container": {"gpus": "none"}, "image": CPU_IMAGE} | changes)


@pytest.mark.parametrize("gpus", [(), (24,)], ids=["no-gpu", "unused-gpu"])
def test_it_is_sized_against_the_ram(gpus):
    report = report_on(on_cpu(memory_share=None), machine(*gpus, ram=128))
    assert (codes(report.findings), report.plan.fits) == ([], True)
    assert [(device.name, device.usage.total) for device in report.plan.devices] == [("RAM", 64 * GIB)]


def test_the_share_is_of_the_container_s_limit_where_there_is_one():
    recipe = on_cpu(memory_share=0.8, container={"gpus": "none", "memory": "100g"})
    assert [device.usage.total for device in plan(recipe, machine(ram=512)).devices] == [80 * GIB]


def test_the_engine_is_told_the_share_that_was_planned():
    recipe = on_cpu(memory_share=None)
    argv = engine_for(recipe).launch(recipe).argv
    assert argv[argv.index("--gpu-memory-utilization") + 1] == "0.5"


@pytest.mark.parametrize("stated", [{"env": {"VLLM_CPU_KVCACHE_SPACE": 8}}, {"flags": {"kv-cache-memory-bytes": "8G"}}])
def test_a_stated_cache_replaces_the_share(stated):
    (ram,) = plan(on_cpu(**stated), machine(ram=512)).devices
    assert ram.usage.kv_cache == 8 * GIB


@pytest.mark.parametrize(
    "changes", [{"memory_share": 0.2}, {"memory_share": 1.0}, {"env": {"VLLM_CPU_KVCACHE_SPACE": 1}}]
)
def test_every_remedy_for_a_refusal_works(changes):
    recipe, host = on_cpu(**changes), machine(ram=128)
    report = report_on(recipe, host)
    assert report.remedies and not report.plan.fits
    assert all(plan(with_changes(recipe, step.changes), host).fits for step in report.remedies)


def test_the_cuda_image_is_refused_with_the_image_to_use():
    (finding,) = plan(on_cpu(image="vllm/vllm-openai:v0.28.0"), machine(ram=128)).findings
    assert (finding.severity, finding.fix.rpartition("=")[2]) == ("error", CPU_IMAGE)
