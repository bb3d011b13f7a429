"""llama-swap configs and preset files become one recipe with `more_models`."""

import pytest

from qwenstack.errors import InputError
from qwenstack.findings import errors_in
from qwenstack.recipe.members import members
from tests.importing.helpers import imported, notes_of, recipe_of, reloaded, rendered

SWAP = r"""
    apiKeys: [s3cr3t-Value-91]
    globalTTL: 300
    macros:
      dir: ${env.HOME}/gguf
      server: |
        # the newest build
        /opt/bin/llama-server --port ${PORT} -c ${ctx} \
      ctx: 8192
    groups: {both: {swap: false, members: [big]}}
    models:
      big:
        cmd: |
          ${server}
          -m ${dir}/big.gguf --mmproj ${dir}/eyes.gguf --temp 0.6 --alias local --no-webui
          # --top-k 1
          --chat-template-kwargs '{"a": 1}'
        aliases: [gpt-4o]
      "small:q8":
        macros: {ctx: 4096}
        cmd: ${server} -hf a/b:Q8_0 --alias local -md /d/${MODEL_ID}.gguf
        env: [CUDA_VISIBLE_DEVICES=1]
        ttl: 0
        filters: {stripParams: temperature}
      ears: {cmd: "whisper-server --port ${PORT}"}
      served: {cmd: "vllm serve a/b --port ${PORT}"}
"""
PRESETS = r"""
    version = 1
    [first]
    model = /m/a.gguf ; the daily one
    LLAMA_ARG_CTX_SIZE = 4096
    no-mmap = true
    load-on-startup = true

    [*]
    c = 8192
    jinja = off
    top-k=20

    [owner/repo:Q4_K_M]
    jinja = on
    alias = second
"""


def test_a_swap_config_keeps_each_models_own_settings(tmp_path):
    result = imported(SWAP)
    big, small = members(recipe := reloaded(result.data, tmp_path))
    assert (big.model, big.projector, big.context, big.idle_unload) == (
        "~/gguf/big.gguf",
        "~/gguf/eyes.gguf",
        8192,
        300,
    )
    assert (small.model, small.model_file, small.projector, small.context) == ("a/b", "Q8_0", None, 4096)
    assert small.idle_unload is None
    assert (big.served_names, small.served_names) == (["big", "gpt-4o", "local"], ["small-q8", "small:q8"])
    assert big.flags.keys() - small.flags.keys() == {"temp", "chat-template-kwargs"}
    assert [mount.source for mount in recipe.container.mounts] == ["/d/small:q8.gguf"]
    assert (recipe.port, recipe.require_api_key, errors_in(result.findings)) == (8080, True, [])
    assert "s3cr3t" not in notes_of(result) + rendered(result.data, tmp_path)


def test_what_a_swap_config_loses_is_named():
    notes = notes_of(imported(SWAP))
    for said in ("ears runs whisper-server", "--pick served", "small:q8: Left out llama-swap's `filters`", "`groups`"):
        assert said in notes
    assert "CUDA_VISIBLE_DEVICES: unset" in notes


def test_one_model_is_picked_by_its_name():
    data = recipe_of(SWAP, pick="served")
    assert (data["engine"], data["served_names"]) == ("vllm", ["served", "a/b"])
    assert "more_models" not in data


def test_containers_of_one_image_share_a_stack(tmp_path):
    result = imported("""
        macros:
          run: docker run --name ${MODEL_ID} --gpus all -p ${PORT}:8080 -v /g:/models ghcr.io/ggml-org/llama.cpp
        models:
          a: {cmd: "${run}:server-cuda -m /models/a.gguf"}
          b: {cmd: "${run}:server-cuda -m /models/b.gguf"}
          c: {cmd: "${run}:server-cuda13 -m /models/c.gguf"}
    """)
    assert (result.data["model"], result.data["more_models"]) == ("/g/a.gguf", {"b": {"model": "/g/b.gguf"}})
    assert not {"name", "container"} & result.data.keys()
    assert "Left out c: a stack's models share one `image`" in notes_of(result)


def test_a_swap_config_for_windows_keeps_its_backslashes():
    data = recipe_of('models:\n  a:\n    cmd: C:\\l\\llama-server.exe -m "D:\\my models\\a.gguf"\n')
    assert data["model"] == "/mnt/d/my models/a.gguf"


def test_models_past_the_limit_are_named():
    result = imported("models:\n" + "".join(f"  m{n}:\n    cmd: llama-server -m /{n}.gguf\n" for n in range(14)))
    assert len(result.data["more_models"]) == 11
    assert "Left out m12, m13" in notes_of(result)


def test_a_preset_file(tmp_path):
    first, second = members(reloaded(recipe_of(PRESETS), tmp_path))
    assert (first.model, first.context, first.load_mode) == ("/m/a.gguf", 4096, "none")
    assert (second.model, second.model_file, second.context, second.load_mode) == ("owner/repo", "Q4_K_M", 8192, None)
    assert (first.flags, second.flags) == ({"jinja": False, "top-k": "20"}, {"jinja": True, "top-k": "20"})
    assert second.served_names == ["owner/repo-Q4_K_M", "owner/repo:Q4_K_M", "second"]


@pytest.mark.parametrize(
    "router",
    [
        "llama-server --models-preset conf/p.ini --models-max 2 --top-k 5",
        "image: ghcr.io/ggml-org/llama.cpp:server\nvolumes: [./conf/p.ini:/p.ini, /m:/m]\ncommand: --top-k 5\n"
        "environment: [LLAMA_ARG_MODELS_PRESET=/p.ini, LLAMA_ARG_MODELS_MAX=2]",
    ],
)
def test_a_routers_own_flags_outrank_its_presets(router, tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/p.ini").write_text(PRESETS)
    recipe = reloaded(recipe_of(router, folder=tmp_path), tmp_path)
    assert [(model.context, model.flags["top-k"]) for model in members(recipe)] == [(4096, "5"), (8192, "5")]
    assert (recipe.model, recipe.loaded_models, recipe.container.mounts) == ("/m/a.gguf", 2, [])


def test_a_section_without_a_model_is_named():
    assert "[b] names no file" in notes_of(imported("[a]\nmodel = /a.gguf\n[b]\nc = 1\n"))
    with pytest.raises(InputError, match=r"\[b\] names no file"):
        imported("[b]\nc = 1\n")


def test_an_empty_value_takes_a_default_away():
    assert "context" not in recipe_of("[*]\nc = 4096\n[a]\nmodel = /a.gguf\nc =\nalias =\n")
