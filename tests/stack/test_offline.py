"""An engine that dies because it cannot ask the Hub about a model that is already here."""

from types import SimpleNamespace

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.loading import load_recipe, with_changes
from qwenstack.progress import Progress, silent
from qwenstack.stack import offline

RECIPE = load_recipe("datacenter-80gb")


def start_failing_online(monkeypatch, code, *, is_local=True):
    def start(recipe, variables, *_):
        if "HF_HUB_OFFLINE" not in variables:
            raise QwenstackError("The engine ended.", code=code)
        return "stack"

    monkeypatch.setattr(offline, "start", start)
    return offline.start_or_go_offline(RECIPE, {}, "/home", SimpleNamespace(is_local=is_local), Progress(silent))


def test_it_starts_again_offline_and_stays_so_until_the_recipe_changes(monkeypatch):
    stack, variables = start_failing_online(monkeypatch, "tls-untrusted")
    assert (stack, variables) == ("stack", {"HF_HUB_OFFLINE": "1"})
    good = SimpleNamespace(recipe=RECIPE, variables=variables)
    assert offline.offline_as_before(good, RECIPE) == variables
    assert offline.offline_as_before(good, with_changes(RECIPE, {"context": 4096})) == {}


@pytest.mark.parametrize(("code", "is_local"), [("cuda-oom", True), ("network-unreachable", False)])
def test_another_fault_or_a_model_that_up_did_not_download_gets_no_second_start(monkeypatch, code, is_local):
    with pytest.raises(QwenstackError):
        start_failing_online(monkeypatch, code, is_local=is_local)
