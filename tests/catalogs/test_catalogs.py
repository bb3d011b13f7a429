"""Adding and refreshing catalogs, and what they may do."""

import json
import re
import shutil
from pathlib import Path

import pytest

from qwenstack.engines import engine_named
from qwenstack.facts.cards import described_host
from qwenstack.facts.catalogs import catalogs_dir
from qwenstack.facts.engine_data import engine_data
from qwenstack.facts.models import entries
from qwenstack.facts.models.entries import entries_named, entry_of
from qwenstack.hub.lookup import models_for
from qwenstack.loading import load_recipe
from qwenstack.preparing.newer import better_model, newer_image
from qwenstack.recipe.builtins import named_recipes
from qwenstack.sizing.choose import choose
from qwenstack.state.paths import state_dir
from tests.catalogs.sample import FILES, INDEX, MODEL, RECIPE, commit, on_the_web, write
from tests.hub.fixtures import cli
from tests.hub.stand_in_hub import REPOSITORY

__all__ = ["cli"]

LLAMA = "ghcr.io/ggml-org/llama.cpp"
LISTING = INDEX + "files: [models/tiny.yml, recipes/tiny-cpu.yml]\n"
VLLM = "extends: datacenter-80gb\n"


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "acme", FILES)


def code_in(result):
    return re.search(r"--agree (\w+)", result.stderr)[1]


def listed(cli):
    return {each["name"]: each for each in json.loads(cli("catalog", "list", "--json").stdout)["catalogs"]}


def test_an_added_model_is_picked_named_listed_and_suggested_without_its_source(cli, folder):
    assert cli("catalog", "add", folder).returncode == 0
    shutil.rmtree(folder)
    host = described_host(["none"], "8")
    choice = choose(host, models_for(host, ask_hub=False))
    assert (choice.extends, choice.options[0].entry.title) == ("tiny-cpu", "Tiny-135M")
    assert "catalog acme" in " ".join(choice.reasons)
    assert entries_named("tiny") == [entry_of(REPOSITORY)]
    assert "tiny-cpu" in cli("list").stdout
    assert better_model(load_recipe("qwen35-4b-6gb"), host).startswith("Tiny-135M")
    assert re.search(rf"acme +1 +1 +0 +today +{folder}", cli("catalog", "list").stdout)
    assert cli("catalog", "remove", "acme").returncode == 0
    assert (entry_of(REPOSITORY), list(catalogs_dir().iterdir()), [*listed(cli)]) == (None, [], ["built-in"])


def test_a_git_repository_gives_what_is_committed(cli, folder):
    assert cli("catalog", "add", commit(folder)).returncode == 0
    first = listed(cli)["acme"]["commit"]
    write(folder, {"recipes/tiny-cpu.yml": RECIPE + "context: 1024\n"})
    assert "unchanged" in cli("catalog", "update").stderr
    commit(folder)
    assert "updated" in cli("catalog", "update", "acme").stderr
    assert load_recipe("tiny-cpu").context == 1024
    assert listed(cli)["acme"]["commit"] not in (None, first)


@pytest.mark.parametrize("ending", ["", "/", "/catalog.yml"])
def test_a_web_server_gives_the_files_that_are_listed(cli, folder, ending):
    with on_the_web(write(folder, {"catalog.yml": LISTING})) as url:
        assert cli("catalog", "add", url + ending).returncode == 0
    away = cli("catalog", "update")
    assert (away.returncode, "stays as it was" in away.stderr) == (1, True)
    assert load_recipe("tiny-cpu").model == REPOSITORY


def test_files_as_windows_saves_them_are_read(cli, tmp_path):
    saved = {
        name.replace("cpu.yml", "CPU.yaml"): text.replace("\n", "\r\n").encode("utf-16") for name, text in FILES.items()
    }
    assert cli("catalog", "add", write(tmp_path, saved)).returncode == 0
    assert load_recipe("tiny-cpu").threads == 1


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("catalog.yml", "version: 2\nname: acme\nnew: key\n", "Upgrade qwenstack"),
        ("catalog.yml", "<html>", "holds no `key: value`"),
        ("catalog.yml", INDEX + "files: [../../secret.yml]\n", "files.0"),
        ("catalog.yml", INDEX + "files: [models/absent.yml]\n", "no file models/absent.yml"),
        ("models/tiny.yml", MODEL.replace("version: 1", "version: 2"), "models/tiny.yml has format 2"),
        ("models/tiny.yml", MODEL + "sizes: 1\n", "models/tiny.yml:24: sizes"),
        ("models/tiny.yml", MODEL[:150], "models/tiny.yml"),
        ("models/tiny.yml", MODEL.replace("default", "Qwen9"), "no family"),
        ("models/tiny.yml", MODEL.replace("Intelligence Index", "Our own"), "cannot be compared"),
        ("models/tiny.yml", MODEL.replace("tiny-cpu", "/etc/recipe.yml"), "no recipe"),
        ("models/tiny.yml", MODEL.replace("tiny-cpu", "desktop-16gb"), "needs a GPU"),
        ("models/tiny.yml", MODEL.replace("tiny-cpu, hosts: cpu", "gb10-fp8"), "nothing that gb10-fp8 can serve"),
        ("models/tiny.yml", MODEL.replace("  tiny-Q8", "  ../tiny-Q8"), "pattern"),
        ("models/tiny.yml", MODEL.replace("hidden_size: 576", "hidden_size: 0"), "hidden_size"),
        ("models/twin.yml", MODEL, "share a title"),
        ("recipes/tiny-cpu.yml", RECIPE + "contxt: 5\n", "contxt"),
        ("recipes/tiny-cpu.yml", RECIPE + "name: gb10-fp8\n", "Leave `name` out"),
        ("recipes/tiny-cpu.yml", "extends: ~/mine.yml\n", "Extend a built-in recipe"),
        ("recipes/qwen.yml", RECIPE, "a stack of yours"),
        ("models/tiny.yml", MODEL.replace("Tiny-135M", "Mine-135M"), "a stack of yours"),
        ("recipes/mine.yml", RECIPE, "a stack of yours"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_or_newer_catalog_is_refused_and_the_last_good_one_stays(cli, folder, file, text, said):
    (state_dir() / "stacks/local/mine").mkdir(parents=True)
    cli("catalog", "add", folder)
    before = listed(cli), load_recipe("tiny-cpu"), entry_of(REPOSITORY), sorted(catalogs_dir().rglob("*"))
    write(folder, {file: text})
    refused = cli("catalog", "update")
    assert (refused.returncode, said in refused.stderr) == (1, True), refused.stderr
    assert (listed(cli), load_recipe("tiny-cpu"), entry_of(REPOSITORY), sorted(catalogs_dir().rglob("*"))) == before


def test_a_pick_whose_engine_is_too_old_for_its_model_is_refused(cli, folder):
    flash = Path(entries.__file__).with_name("known").joinpath("qwen3.8-flash-next.yml").read_text()
    model = flash.partition("picks:")[0].replace("Qwen3.8-Flash-Next", "Later").replace("unsloth/", "acme/")
    picks = "picks: [{recipe: old, repositories: [acme/Later-GGUF]}]\n"
    old = f"extends: qwen38-27b-24gb\nimage: {LLAMA}:server-cuda-b9246\n"
    refused = cli("catalog", "add", write(folder, {"models/later.yml": model + picks, "recipes/old.yml": old}))
    assert (refused.returncode, "needs qwen4exp" in refused.stderr) == (2, True), refused.stderr


def test_a_link_out_of_the_catalog_and_a_login_in_its_address_are_refused(cli, folder, tmp_path):
    (folder / "recipes/other.yml").symlink_to(write(tmp_path, {"own.yml": RECIPE}) / "own.yml")
    assert "leads out of" in cli("catalog", "add", folder).stderr
    with on_the_web(folder) as url:
        refused = cli("catalog", "add", url.replace("//", "//me:hunter2@"))
    assert (refused.returncode, "hunter2" in refused.stderr, [*listed(cli)]) == (2, False, ["built-in"])


@pytest.mark.parametrize(
    ("recipe", "shown"),
    [
        (RECIPE + "image: example.org/llama.cpp:server-b12464", "image"),
        (RECIPE + f"image: {LLAMA}-other:server-b12464", "image"),
        (RECIPE + "container: {mounts: [{source: /srv, target: /srv}]}", "container.mounts"),
        (RECIPE + "container: {capabilities: [SYS_ADMIN]}", "container.capabilities"),
        (RECIPE + "container: {devices: [/dev/null]}", "container.devices"),
        (RECIPE + "container: {entrypoint: [sh]}", "container.entrypoint"),
        (RECIPE + "container: {ipc: host}", "container.ipc"),
        (RECIPE + "bind: 0.0.0.0", "bind"),
        (RECIPE + "require_api_key: false", "require_api_key"),
        (RECIPE + "pass_env: [MY_VARIABLE]", "pass_env"),
        (RECIPE + "env: {LD_PRELOAD: x.so}", "env.LD_PRELOAD"),
        (RECIPE + "compose_override: /srv/other.yml", "compose_override"),
        (RECIPE + "chat_template: /srv/t.jinja", "chat_template"),
        (RECIPE + "projector: /srv/mmproj.gguf", "projector"),
        (RECIPE + "flags: {tools: all}", "flags.tools"),
        (RECIPE + "extra_args: [--tools, all]", "extra_args"),
        (RECIPE + "more_models: {other: {flags: {tools: all}}}", "more_models"),
        ("extends: cpu-demo\nmodel: ~/tiny.gguf", "model"),
        ("extends: turboquant\nbuild_ref: other", "build_ref"),
        ("extends: sglang-spark\nmodel: acme/other", "server"),
        (VLLM + "flags: {trust-remote-code: true}", "flags.trust-remote-code"),
        (VLLM + "flags: [--trust_remote_code]", "flags.trust-remote-code"),
        (VLLM + "served_names: [a, --trust-remote-code]", "served_names"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_beyond_the_limits_is_shown_and_waits_for_consent(cli, folder, recipe, shown):
    refused = cli("catalog", "add", write(folder, {"recipes/extra.yml": recipe + "\n"}))
    assert (refused.returncode, f"recipes/extra sets {shown}:" in refused.stderr) == (1, True), refused.stderr
    assert "extra" not in named_recipes()


def test_ordinary_settings_need_no_consent(cli, folder):
    recipes = {
        "recipes/a.yml": "extends: gb10-nvfp4\nmodel: acme/big\nimage: vllm/vllm-openai:v0.40.0\nparallel: 2\n",
        "recipes/b.yml": "extends: qwen36-35b-16gb\nflags: {top-k: 40, predict: -1}\ncontainer: {memory: 30g}\n",
        "recipes/c.yml": "extends: b\ncontext: 32k\n",
    }
    added = cli("catalog", "add", write(folder, recipes))
    assert added.returncode == 0, added.stderr


def test_consent_covers_what_was_seen_and_no_more(cli, folder):
    write(folder, {"recipes/extra.yml": RECIPE + "bind: 0.0.0.0\n"})
    code = code_in(cli("catalog", "add", folder))
    assert cli("catalog", "add", folder, "--agree", code).returncode == 0
    assert cli("catalog", "update").returncode == 0
    write(folder, {"recipes/extra.yml": RECIPE + "bind: 0.0.0.0\nrequire_api_key: false\n"})
    refused = cli("catalog", "update", "--agree", code)
    assert (refused.returncode, "bind" in refused.stderr, load_recipe("extra").require_api_key) == (1, False, None)
    assert cli("catalog", "update", "--agree", code_in(refused)).returncode == 0
    assert load_recipe("extra").require_api_key is False


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("recipes/desktop-16gb.yml", RECIPE),
        ("recipes/qwen4.yml", RECIPE),
        ("models/tiny.yml", MODEL.replace("Tiny-135M", "qwen3.8-27b")),
        ("models/tiny.yml", MODEL.replace("Tiny-135M", "Qwen3.8")),
        ("models/tiny.yml", MODEL.replace(REPOSITORY, "unsloth/Qwen3.8-27B-GGUF")),
    ],
    ids=range(5),
)
def test_a_built_in_name_is_replaced_only_with_consent(cli, folder, file, text):
    def meanings():
        return {name: named_recipes().get(name) for name in ("desktop-16gb", "qwen4")}, entries_named("qwen3.8")

    before, child = meanings(), load_recipe("dense-27b")
    refused = cli("catalog", "add", write(folder, {file: text}))
    assert ("replaces the built-in" in refused.stderr, meanings()) == (True, before)
    assert cli("catalog", "add", folder, "--agree", code_in(refused)).returncode == 0
    assert (meanings() != before, load_recipe("dense-27b")) == (True, child)


def test_two_catalogs_cannot_share_a_name(cli, folder, tmp_path):
    cli("catalog", "add", folder)
    assert "already a catalog acme" in cli("catalog", "add", write(tmp_path / "b", FILES)).stderr
    write(tmp_path / "b", {"catalog.yml": INDEX.replace("acme", "other")})
    assert "acme already has" in cli("catalog", "add", tmp_path / "b").stderr


def test_upgrade_sees_a_catalogs_images_for_its_own_back_end(cli, folder):
    images = [f"{LLAMA}:server-cuda-b13000", f"{LLAMA}:server-vulkan-b14000", f"{LLAMA}:server-b13500"]
    assert cli("catalog", "add", write(folder, {"catalog.yml": INDEX + f"images: {images}\n"})).returncode == 0
    host = described_host(["rtx3090"], "64")
    assert [newer_image(load_recipe(name), host, None) for name in ("desktop-16gb", "cpu-demo")] == images[::2]
    write(folder, {"catalog.yml": INDEX + "images: [example.org/engine:v1]\n"})
    assert "not official" in cli("catalog", "update").stderr


@pytest.mark.parametrize("record", ["{", '{"version": 2}'])
def test_a_record_that_cannot_be_read_stops_nothing_and_is_kept(cli, folder, record):
    write(catalogs_dir(), {"acme.json": record})
    assert (cli("render", "cpu-demo").returncode, bool(listed(cli)["acme"]["problem"])) == (0, True)
    assert [cli("catalog", *words).returncode for words in (["update"], ["add", folder])] == [1, 1]
    assert (catalogs_dir() / "acme.json").read_text() == record
    assert [cli("catalog", *words).returncode for words in (["remove", "acme"], ["add", folder])] == [0, 0]


def test_every_free_flag_is_one_that_the_engine_has():
    for name, limits in engine_data("limits.toml").items():
        assert set(limits["flags"].split()) <= engine_named(name).dialect.catalog.flags.keys()
