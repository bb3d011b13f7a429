"""What a stack says of its GPUs comes from the maker's entry alone."""

from dataclasses import replace

from qwenstack import load_recipe, render
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.facts.makers import DEFAULT_MAKER, makers


def test_another_makers_entry_leaves_no_word_of_the_first(monkeypatch):
    words = {"driver": "acme", "needs": "Needs Acme's toolkit.", "kubernetes_resource": "acme.example/gpu"}
    acme = replace(makers()[DEFAULT_MAKER], **words, pci_order={"ACME_ORDER": "slots"})
    monkeypatch.setitem(makers(), DEFAULT_MAKER, acme)
    recipe = load_recipe("desktop-16gb", ["image=example/server:b9246"])
    compose, pod = render(recipe), render_kubernetes(recipe)
    assert ("driver: acme" in compose, "ACME_ORDER: slots" in compose, "acme.example/gpu: 1" in pod) == (True,) * 3
    assert [word for word in ("nvidia", "cuda") if word in (compose + pod).lower()] == []
