from dataclasses import replace
from pathlib import Path

import pytest

from qwenstack.building.sources import cached_source, local_source
from qwenstack.errors import InputError, QwenstackError
from qwenstack.facts.targets import target_named
from tests.images.local_git import commit_all, git


@pytest.fixture
def pinned(origin):
    return replace(target_named("turboquant").repository, commit=git(origin, "rev-parse", "HEAD"))


def test_the_pin_holds_until_a_ref_moves_it(origin, pinned):
    second = commit_all(origin)
    git(origin, "tag", "--annotate", "--no-sign", "v1", "--message", "v1")
    third = commit_all(origin)
    found = [cached_source(pinned, ref, print) for ref in (None, second[:8], "v1", "work")]
    assert [source.revision for source in found] == [pinned.commit, second, second, third]
    assert [source.build_number for source in found] == [1, 2, 2, 3]


def test_a_pin_that_a_rebase_left_on_no_branch_is_still_fetched(origin, pinned):
    git(origin, "commit", "--amend", "--message", "rebased")
    assert cached_source(pinned, None, print).revision == pinned.commit


def test_a_cached_commit_needs_no_network(origin, pinned):
    first = cached_source(pinned, None, print)
    origin.rename(origin.with_name("away"))
    assert cached_source(pinned, None, print) == first
    with pytest.raises(QwenstackError, match="--source"):
        cached_source(pinned, "work", print)


def test_local_changes_are_built_and_never_overwritten(origin, pinned):
    edited = Path(cached_source(pinned, None, print).context, "cache-types.txt")
    edited.write_text("mine")
    commit_all(origin)
    cached_source(pinned, "work", print)
    said = []
    assert cached_source(pinned, None, said.append).revision == f"{pinned.commit}-dirty"
    assert edited.read_text() == "mine" and "local changes" in said[0]


@pytest.mark.parametrize("ref", ["nowhere", "abcdef1", "a" * 40])
def test_an_unknown_ref_is_bad_input_and_leaves_nothing(pinned, xdg_home, ref):
    with pytest.raises(InputError, match="no branch, tag or commit"):
        cached_source(pinned, ref, print)
    assert not list(xdg_home.glob("cache/qwenstack/sources/*/*"))


def test_a_folder_inside_another_checkout_does_not_take_its_commit(origin):
    assert local_source(origin / "ggml", "there").revision == "unknown"
