"""Drafting: methods, drafter and depth, as each engine is told them."""

import json

import pytest

from qwenstack import InputError, load_recipe, render
from qwenstack.engines import engine_for

COMMIT = "b" * 40
DFLASH = "incoai/Qwen3.8-27B-DFlash2"
CACHE = "/root/.cache/huggingface/hub"


def flags_of(line):
    name, *settings = line.split()
    engine = engine_for(recipe := load_recipe(name, settings))
    return engine.dialect.read_flags(engine.launch(recipe).argv)


@pytest.mark.parametrize(
    ("line", "kinds", "depth"),
    [
        ("cpu-demo drafting=N-gram", "ngram-mod", None),
        ("cpu-demo drafting=ngram speculative_tokens=3", "draft-mtp,ngram-mod", "3"),
        ("cpu-demo speculative_tokens=3 drafting=ngram", "ngram-mod", None),
        ("cpu-demo speculative_tokens=0 drafting=mtp+ngram", "draft-mtp,ngram-mod", "2"),
        ("cpu-demo drafting=mtp,ngram speculative_tokens=0", "ngram-mod", None),
        ("cpu-demo speculative_tokens=3 drafting=off", None, None),
        ("cpu-demo drafting=none speculative_tokens=4", "draft-mtp", "4"),
        (f"qwen36-35b-32gb drafter={DFLASH}-GGUF", "draft-dflash,ngram-mod", "7"),
        (f"cpu-demo speculative_tokens=5 drafter={DFLASH}-GGUF", "draft-dflash", "5"),
        (f"cpu-demo drafter={DFLASH}-GGUF drafting=mtp", "draft-mtp", "2"),
        (f"cpu-demo model=a/b drafter={DFLASH}-GGUF model=unsloth/Qwen3-8B-GGUF", None, None),
        ("cpu-demo drafter=a/b:mtp-Model-Q8_0.gguf", "draft-mtp", "2"),
        ("cpu-demo drafter=/m/small.gguf", "draft-simple", "2"),
        ("cpu-demo drafter=/m/odd.gguf drafting=dflash", "draft-dflash", "7"),
    ],
)
def test_the_last_word_on_drafting_holds(line, kinds, depth):
    flags = flags_of(line)
    assert (flags.get("spec-type"), flags.get("spec-draft-n-max")) == (kinds, depth)


@pytest.mark.parametrize(
    ("drafter", "repository", "file"),
    [
        ("a/b:Q8_0", "a/b:Q8_0", None),
        ("a/b:dflash-b.gguf", "a/b", "dflash-b.gguf"),
        (f"hf.co/a/b/blob/{COMMIT}/dflash-b.gguf", None, f"{CACHE}/models--a--b/snapshots/{COMMIT}/dflash-b.gguf"),
        ("/m/dflash-b.gguf", None, "/models/drafter/dflash-b.gguf"),
    ],
)
def test_llamacpp_is_told_where_the_drafter_is(drafter, repository, file):
    flags = flags_of(f"cpu-demo drafter={drafter}")
    assert (flags.get("hf-repo-draft"), flags.get("model-draft")) == (repository, file)


@pytest.mark.parametrize(
    ("settings", "config"),
    [
        ("drafting=mtp", {"method": "mtp", "num_speculative_tokens": 2}),
        ("drafting=ngram", {"method": "ngram", "num_speculative_tokens": 4}),
        ("drafting=ngram speculative_tokens=8", {"method": "ngram", "num_speculative_tokens": 8}),
        (
            f"drafter={DFLASH} drafter_revision={COMMIT}",
            {"method": "dflash", "model": DFLASH, "revision": COMMIT, "num_speculative_tokens": 7},
        ),
        ("drafter=/m/small", {"method": "draft_model", "model": "/models/drafter/small", "num_speculative_tokens": 2}),
    ],
)
def test_vllm_drafts_with_its_cache_off(settings, config):
    flags = flags_of(f"gb10-fp8 {settings}")
    assert (json.loads(flags["speculative-config"]), flags["enable-prefix-caching"]) == (config, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gb10-awq drafting=mtp,ngram", "one method at a time"),
        ("cpu-demo drafting=dflash", "needs a drafter"),
        ("cpu-demo drafting=mtp,dflash", "one method"),
        (f"cpu-demo engine_version=b9222 drafter={DFLASH}-GGUF", "from b"),
    ],
)
def test_drafting_that_cannot_work_is_refused(line, cause):
    name, *settings = line.split()
    with pytest.raises(InputError, match=cause):
        render(load_recipe(name, settings))
