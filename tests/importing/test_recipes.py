"""What a launch's settings become."""

import pytest

from qwenstack.engines import engine_for
from qwenstack.engines.backends import official_image
from qwenstack.errors import InputError
from tests.importing.helpers import imported, notes_of, recipe_of, reloaded, rendered

LLAMA_IMAGE = "ghcr.io/ggml-org/llama.cpp:server-cuda-b9246"
VLLM_IMAGE = "vllm/vllm-openai:v0.28.0"
SECRET = "s3cr3t-Value-91"


def test_a_docker_run_becomes_a_short_recipe():
    assert recipe_of(f"""
        docker run -d --name My_LLM --gpus '"device=0,2"' --restart always -m 20GiB --shm-size 8g --ipc=host \\
          --ulimit memlock=-1:-1 --cap-add IPC_LOCK -p 10.0.0.5:9000:8080 -e A=1 -e B -v /srv/gguf:/m:ro \\
          -v ~/.cache/huggingface:/root/.cache/huggingface {LLAMA_IMAGE} -m /m/sub/q.gguf -c 8192 --new-flag 7
    """) == {
        "name": "my_llm",
        "engine": "llamacpp",
        "image": LLAMA_IMAGE,
        "model": "/srv/gguf/sub/q.gguf",
        "port": 9000,
        "bind": "10.0.0.5",
        "context": 8192,
        "flags": {"new-flag": 7},
        "env": {"A": 1},
        "pass_env": ["B"],
        "container": {
            "gpus": "0,2",
            "ipc": "host",
            "shm_size": "8g",
            "memory": "20G",
            "ulimits": {"memlock": -1},
            "capabilities": ["IPC_LOCK"],
            "restart": "always",
        },
    }


@pytest.mark.parametrize(
    ("options", "gpus"),
    [
        ("--gpus all", "all"),
        ("--gpus 2", "0,1"),
        ("--gpus device=GPU-ab12", "GPU-ab12"),
        ("--device nvidia.com/gpu=all", "all"),
        ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=1", "1"),
        ("", "none"),
    ],
)
def test_gpu_requests(options, gpus, tmp_path):
    data = recipe_of(f"docker run {options} x/llama.cpp:server -hf a/b")
    assert reloaded(data, tmp_path).container.gpus == gpus


def test_an_amd_card_is_not_replaced_by_a_request_for_nvidias():
    assert recipe_of("docker run --device /dev/kfd x/vllm:1 a/b")["container"]["gpus"] == "none"


def test_what_is_left_out_is_named():
    notes = notes_of(imported(f"docker run --privileged -u 7 -p 1:8000 -p 2:2 -v cache:/c {VLLM_IMAGE} a/b --seed 1 2"))
    for said in ("--privileged, --user", "other published ports: 2", "the volume at /c", "Left out '2'"):
        assert said in notes


def test_flags_beat_their_variables():
    data = recipe_of("LLAMA_ARG_CTX_SIZE=1 LLAMA_ARG_NO_MMAP=1 LLAMA_ARG_JINJA=0 llama-server -m /q.gguf -c 2")
    assert (data["context"], data["load_mode"], data["flags"]) == (2, "none", {"jinja": False})
    assert "env" not in data


def test_an_image_that_does_not_start_the_engine_gets_an_entrypoint():
    assert recipe_of("docker run nvcr.io/nvidia/vllm:26.01 vllm serve a/b")["container"]["entrypoint"] == [
        "vllm",
        "serve",
    ]
    full = recipe_of("docker run ghcr.io/ggml-org/llama.cpp:full-cuda --server -hf a/b")
    assert full["container"]["entrypoint"] == ["/app/llama-server"]
    assert "container" not in recipe_of(f"docker run --entrypoint '' {VLLM_IMAGE} vllm serve a/b")


def test_a_bare_command_gets_an_image_that_has_its_flags():
    assert recipe_of("llama-server -hf a/b")["image"] == official_image("llamacpp", "cuda")
    assert recipe_of("llama-server -hf a/b -ctv turbo3")["build"] == "turboquant"
    assert recipe_of("llama-server -hf a/b --checkpoint-every-n-tokens 9")["image"] == LLAMA_IMAGE


def test_vllm_keeps_the_name_that_clients_ask_for():
    data = recipe_of(f"docker run -v /w:/weights {VLLM_IMAGE} /weights/big")
    assert (data["model"], data["served_names"]) == ("/w/big", ["/weights/big"])
    assert "container" not in data


def test_false_after_a_switch_turns_it_off():
    assert recipe_of("vllm serve a/b --enable-prefix-caching False")["prefix_caching"] is False


def test_files_that_flags_name_stay_mounted(tmp_path):
    data = recipe_of(f"""
        docker run -v /g:/models --mount type=bind,src=/t,dst=/t,readonly {LLAMA_IMAGE} \\
          -m /models/big/q.gguf -md /models/draft.gguf --chat-template-file /t/x.jinja
    """)
    launch = engine_for(recipe := reloaded(data, tmp_path)).launch(recipe)
    assert {(mount.source, mount.target) for mount in launch.mounts} == {
        ("/g/big/q.gguf", "/models/q.gguf"),
        ("/g/draft.gguf", "/models/draft.gguf"),
        ("/t/x.jinja", "/etc/qwenstack/chat-template.jinja"),
    }


def test_files_of_a_bare_command_get_mounts():
    data = recipe_of("cd ~/llm\n./llama-server -m q.gguf -md $HOME/d.gguf --slot-save-path /slots")
    assert data["model"] == "~/llm/q.gguf"
    assert data["flags"] == {"model-draft": "/files/d.gguf", "slot-save-path": "/slots"}
    assert data["container"]["mounts"] == [
        {"source": "~/d.gguf", "target": "/files/d.gguf"},
        {"source": "/slots", "target": "/slots", "read_only": False, "create": True},
    ]


def test_a_path_into_the_hub_cache_becomes_its_repository():
    data = recipe_of("llama-server -m ~/.cache/huggingface/hub/models--un-sloth--Q-GGUF/snapshots/abc123/q.gguf")
    assert (data["model"], data["revision"], data["model_file"]) == ("un-sloth/Q-GGUF", "abc123", "q.gguf")


def test_a_model_with_no_mount_is_reported():
    assert "its place on the host is unknown" in notes_of(imported(f"docker run {LLAMA_IMAGE} -m /in/q.gguf"))


def test_values_that_only_running_would_give_are_left_out_and_can_be_supplied():
    paste = f"docker run $EXTRA -e X=$Y {LLAMA_IMAGE} -hf a/b -t $(nproc) -c $CTX --jinja $MORE"
    result = imported(paste)
    assert result.data["flags"] == {"jinja": True}
    assert not {"threads", "context", "env"} & result.data.keys()
    for said in ("$EXTRA", "$Y", "$(nproc)", "--var CTX=VALUE", "$MORE"):
        assert said in notes_of(result)
    assert recipe_of("CTX=1\n" + paste, CTX="512")["context"] == 512


def test_the_callers_environment_is_never_read(monkeypatch):
    for name in ("CTX", "PASSED", "HOME"):
        monkeypatch.setenv(name, "/777")
    for paste in (
        f"docker run -e PASSED -v $HOME/m:/m {LLAMA_IMAGE} -m /m/q.gguf -c ${{CTX:-5}}",
        f"image: {LLAMA_IMAGE}\nenvironment: [PASSED]\nvolumes: [$HOME/m:/m]\ncommand: -m /m/q.gguf -c ${{CTX:-5}}",
    ):
        data = recipe_of(paste)
        assert (data["model"], data["context"], data["pass_env"]) == ("~/m/q.gguf", 5, ["PASSED"])


def test_nothing_is_executed(tmp_path):
    trace = tmp_path / "trace"
    recipe_of(
        f"touch {trace}; X=$(touch {trace}); eval 'touch {trace}'; vllm serve a/b --seed `touch {trace}` >{trace}"
    )
    assert not trace.exists()


@pytest.mark.parametrize(
    "paste",
    [
        f"vllm serve a/b --api-key {SECRET}",
        f"vllm serve a/b --api_key={SECRET} --hf-token {SECRET}x --admin-token {SECRET}y",
        f"export K={SECRET}\nvllm serve a/b --api-key $K",
        f"export MY_TOKEN={SECRET}\nvllm serve a/b --api-key x --header 'Bearer '$MY_TOKEN $MY_TOKEN",
        f"docker run -e VLLM_API_KEY={SECRET} -e HUGGING_FACE_HUB_TOKEN={SECRET}x -e PASS={SECRET}y {VLLM_IMAGE} a/b",
        f"docker run -e HTTPS_PROXY=http://me:{SECRET}@proxy {VLLM_IMAGE} a/b --api-key <your key>",
        f"image: {LLAMA_IMAGE}\nenvironment:\n  LLAMA_API_KEY: ${{K:-{SECRET}}}\ncommand: -hf a/b -hft {SECRET}x\n"
        f"healthcheck: {{test: curl -H {SECRET}}}",
    ],
)
def test_secrets_become_variables(paste, tmp_path):
    result = imported(paste)
    assert result.data["require_api_key"] is True
    assert "QWENSTACK_API_KEY" in notes_of(result)
    assert SECRET not in str(result.data) + notes_of(result) + rendered(result.data, tmp_path)


def test_a_secret_stays_out_of_errors():
    with pytest.raises(InputError) as refusal:
        imported(f"API_KEY={SECRET}\nvllm serve a/b --max-model-len $API_KEY")
    assert SECRET not in str(refusal.value)


def test_env_files_beside_the_file_are_read_and_others_are_not(tmp_path):
    (folder := tmp_path / "deploy").mkdir()
    (folder / ".env").write_text(f'\ufeffCTX=2048 # short\r\nexport TAG="v0.28.0"\r\nHF_TOKEN={SECRET}\r\n')
    (folder / "more.env").write_text("A='$literal'\nB=${CTX}\nC=1\n")
    (tmp_path / "outside.env").write_text("PRIVATE=1\n")
    (folder / "link.env").symlink_to(tmp_path / "outside.env")
    result = imported(
        """
        services:
          a:
            image: vllm/vllm-openai:${TAG}
            env_file: [more.env, {path: ../outside.env}, link.env]
            environment: [C=2, HF_TOKEN]
            volumes: [./w:/w]
            command: /w --max-model-len $CTX
        """,
        folder=folder,
    )
    assert (result.data["image"], result.data["context"], result.data["model"]) == (VLLM_IMAGE, 2048, f"{folder}/w")
    assert result.data["env"] == {"A": "$literal", "B": 2048, "C": 2}
    assert "../outside.env were left out" in notes_of(result)


def test_a_vllm_config_file_is_folded_in(tmp_path):
    (tmp_path / "c.yaml").write_text("model: a/b\nmax_model_len: 1\nenforce-eager: true\n")
    data = recipe_of("vllm serve --config c.yaml --max-model-len 2", folder=tmp_path)
    assert (data["model"], data["context"], data["flags"]) == ("a/b", 2, {"enforce-eager": True})


def test_one_of_several_launches_is_picked():
    paste = f"""
        services:
          spare: {{image: "{VLLM_IMAGE}", command: a/spare, profiles: [x], user: me}}
          main: {{image: "{VLLM_IMAGE}", command: a/main}}
    """
    first = imported(paste)
    assert first.data["model"] == "a/main"
    assert "1 (main), 2 (spare)" in notes_of(first)
    assert "user" not in notes_of(first)
    assert recipe_of(paste, pick="spare")["model"] == recipe_of(paste, pick="2")["model"] == "a/spare"
    with pytest.raises(InputError, match="no launch 'other'"):
        imported(paste, pick="other")


def test_other_commands_in_the_container_are_reported():
    assert "also ran pip" in notes_of(imported("docker run x/y sh -c 'pip install z && exec vllm serve a/b'"))
