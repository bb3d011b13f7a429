"""Short ways to a recipe, a host and a plan."""

from qwenstack.engines import plan as planner
from qwenstack.facts.cards import described_host
from qwenstack.hub.lookup import Models, models_for
from qwenstack.loading import load_recipe, recipe_from_data, with_changes
from qwenstack.sizing import ladder as rungs
from qwenstack.sizing import neighbours, report

FORK = "thetom-llama-cpp-turboquant:cuda-server"
UPSTREAM = "ghcr.io/ggml-org/llama.cpp:server-cuda-b12651"


def plan(recipe, host, models=None):
    return planner.plan(recipe, host, models or models_for(host))


def report_on(recipe, host):
    return report.report_on(recipe, host, models_for(host))


def ladder(recipe, host, short_of=None):
    return rungs.ladder(recipe, host, models_for(host), short_of)


def beside(host, staying, leaving):
    return neighbours.beside(host, staying, leaving, Models(ask_hub=False))


def machine(*gpus, ram=64):
    return described_host([str(gpu) for gpu in gpus], str(ram))


def bare(model, flags="", image=FORK, **fields):
    """A llama.cpp recipe that says nothing but this."""
    data = {"engine": "llamacpp", "image": image, "model": str(model), "flags": flags.split()}
    return recipe_from_data(data | fields, "test")


def builtin(name, /, **changes):
    return with_changes(load_recipe(name), changes)


def on_h200(model, flags, image=FORK, **fields):
    return plan(bare(model, flags, image, **fields), machine("h200"))


def codes(findings, severity=None):
    return [finding.code for finding in findings if severity in (None, finding.severity)]
