"""What a launch means survives, or a message says what became of it."""

import pytest

from qwenstack.errors import InputError
from tests.importing.helpers import command_line, imported, notes_of, recipe_of

VLLM = "vllm/vllm-openai:v0.28.0"


@pytest.mark.parametrize(
    "script",
    [
        'TOP="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"\ncd "$TOP"\ncd "$TOP"\nllama-server -m "$TOP/m/q.gguf"',
        'TOP=$(dirname $(dirname $(realpath $0)))\ncd "$TOP/bin"\nllama-server -m $TOP/m/q.gguf',
        "cd ../m\nllama-server -m $PWD/q.gguf",
        "cd ..\ndocker run -v $(pwd)/m:/m x/llama.cpp -m /m/q.gguf",
        "cd ..\nbash -c 'cd m; llama-server -m $PWD/q.gguf'",
        '@echo off\ncd /d "%~dp0..\\bin"\nllama-server.exe -m "%~dp0..\\m\\q.gguf"',
        '$top = Split-Path -Parent $PSScriptRoot\nSet-Location $top\n& llama-server.exe -m "$top\\m\\q.gguf"',
        '$top = (Resolve-Path "$PSScriptRoot\\..").Path\ncd $top\n& llama-server.exe -m "$top\\m\\q.gguf"',
    ],
)
def test_a_scripts_own_folder_counts_once(script, tmp_path):
    assert recipe_of(script, folder=tmp_path / "scripts")["model"] == f"{tmp_path}/m/q.gguf"


@pytest.mark.parametrize(
    "setting", ["CC=gcc-12", "CXX=~/bin/g++", "CFLAGS=-I/opt/x", "X_CONFIG=/etc/x.json", "TRITON_PTXAS_PATH=/opt/ptxas"]
)
def test_a_variable_about_the_host_is_left_out(setting):
    result = imported(f"{setting} HF_ENDPOINT=https://a.example/b VLLM_DISABLE_COMPILE_CACHE=1 vllm serve a/b")
    assert result.data["env"] == {"HF_ENDPOINT": "https://a.example/b", "VLLM_DISABLE_COMPILE_CACHE": 1}
    assert f"Left out {setting.partition('=')[0]}," in notes_of(result)


def test_an_address_on_the_hosts_loopback_is_named():
    assert "--rpc names a port of this machine" in notes_of(imported("llama-server -hf a/b --rpc 127.0.0.1:50052"))


@pytest.mark.parametrize("volume", ["weights", "$DISK"])
def test_nothing_points_into_a_volume_that_was_left_out(volume):
    result = imported(
        f"docker run -v {volume}:/s -v /k:/k -e HF_HOME=/s -e TMPDIR=/k/t {VLLM} a/b --download-dir /s/d "
        "--tokenizer /s/t"
    )
    assert (result.data["env"], result.data["flags"]) == ({"TMPDIR": "/k/t"}, {"tokenizer": "/s/t"})
    for said in ("Left out HF_HOME", "Left out --download-dir", "--tokenizer names /s/t"):
        assert said in notes_of(result)


@pytest.mark.parametrize(
    "launch",
    [
        "/opt/ik_llama.cpp/llama-server -m /q.gguf",
        "llama-server -m /q.gguf -sm graph",
        "llama-server -m /q.gguf --spec-type mtp:n_max=2",
        "llama-server -m /q-IQ4_KS.gguf",
    ],
)
def test_a_forks_program_gets_the_forks_image(launch):
    data = recipe_of(launch)
    assert "ik-llama-cpp" in data["image"]
    assert data["container"]["entrypoint"] == ["/app/llama-server"]


def test_other_signs_of_a_fork():
    assert recipe_of("cd ~/llama-cpp-turboquant\n./llama-server -m /q.gguf")["build"] == "turboquant"
    assert "takes --spec-type dflash" in notes_of(imported("llama-server -m /q-IQ4_XS.gguf --spec-type dflash"))


def test_a_tensor_split_gets_shared_memory():
    assert recipe_of("llama-server -m /q.gguf -sm tensor")["container"] == {"shm_size": "1gb"}
    assert recipe_of("docker run --gpus all --ipc host x/llama.cpp -hf a/b -sm tensor")["container"] == {"ipc": "host"}


COMPOSE = f"services:\n  a:\n    image: {VLLM}\n    command: a/b\n    ports:\n      - 81:8000\n"


@pytest.mark.parametrize("text", [COMPOSE.replace("  ", "\t"), COMPOSE.replace(": ", ":\t").replace("\n", "\t\n")])
def test_tabs_read_as_spaces(text):
    assert recipe_of(text) == recipe_of(COMPOSE)


def test_tabs_among_spaces_are_refused_with_their_line():
    with pytest.raises(InputError, match=r"paste.txt:5(?s:.*)Indent with spaces"):
        imported(COMPOSE.replace("    ports:\n      ", "\tports:\n\t\t"))


def test_lines_taken_for_prose_are_named():
    assert "taken for prose: 1." in notes_of(imported("Here's what I run\nvllm serve a/b"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[Service]\nExecStartPre=/x/wait.sh\nExecStart=/opt/run-qwen.sh\n", "runs /opt/run-qwen.sh,"),
        ("[Service]\nExecStart=/usr/local/bin/start-llm\n", "runs /usr/local/bin/start-llm,"),
        ("[Service]\nExecStart=/opt/llama-server.sh --port 1\n", "runs /opt/llama-server.sh,"),
        ("[Service]\nExecStart=/bin/llama-swap --config c.yaml\n", "starts llama-swap"),
        (f"image: {VLLM}\nentrypoint: [bash, /s/go.sh]\n", "/s/go.sh,"),
        (f"image: {VLLM}\nentrypoint: /s/go.sh\ncommand: --port 1\n", "runs /s/go.sh,"),
        (f"docker run {VLLM} bash -c 'exec ./go.sh'", "runs ./go.sh,"),
        ("docker run me/my-vllm --port 1", "entrypoint of me/my-vllm"),
        ("vllm serve --config /etc/c.yaml", "/etc/c.yaml were not read"),
        ("llama-server --port 1 $ARGS", "--var ARGS=VALUE"),
        ("llama-server --models-preset /etc/p.ini", "takes its models from /etc/p.ini"),
        ("models:\n  a:\n    cmd: /opt/go.sh ${PORT}\n", "a runs /opt/go.sh"),
    ],
)
def test_a_refusal_names_the_true_cause(text, cause):
    with pytest.raises(InputError) as refusal:
        imported(text)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    "line",
    [
        "$v = (& $exe --version 2>&1) -join ' '",
        "if ($a) { git pull 2>$null}",
        "$v = @(nvidia-smi *> 'my log.txt'); $w = 1",
        """Write-Host "at $(Get-Date -Format "h 'o) clock") and $($a.Trim('"'))" """,
        '$p = "${env:ProgramFiles(x86)}"; $q = ${env:ProgramFiles(x86)}',
        '$t = @" \nit\'s (open\n"@',
    ],
)
def test_valid_powershell_is_read_to_its_end(line):
    data = recipe_of(f"$c = 4096\n{line}\n& llama-server.exe -m /q.gguf -c $c")
    assert data["context"] == 4096


def test_thinking_off_brings_no_sampling(tmp_path):
    assert "--temp" not in command_line("llama-server -hf unsloth/Qwen3.6-27B-GGUF --reasoning off", tmp_path)


def test_a_file_on_the_hub_is_no_path_of_the_host():
    data = recipe_of("llama-server -hf a/b -hff q.gguf --mmproj-url https://a.example/p.gguf")
    assert (data["model_file"], data["flags"]["mmproj-url"]) == ("q.gguf", "https://a.example/p.gguf")
    assert "container" not in data


@pytest.mark.parametrize("read", ["mapfile -t MORE < args.txt", 'read -r -a MORE <<< "$(cat args.txt)"'])
def test_arguments_from_a_file_are_said_to_be_missing(read):
    assert "some arguments: the file gives $MORE no value" in notes_of(
        imported(f'{read}\nvllm serve a/b "${{MORE[@]}}"')
    )


def test_a_value_that_a_guess_printed_is_named():
    script = "n() { if nvidia-smi; then echo 2; else echo 1; fi; }\nvllm serve a/b -tp $(n)"
    assert "only running it could decide" in notes_of(imported(script))


def test_a_redirection_on_its_own_line_is_no_argument():
    assert "out.txt" not in notes_of(imported("vllm serve a/b --enforce-eager \\\n  >> out.txt 2>&1 &"))


def test_vllm_answers_to_the_path_that_the_script_gave_it(tmp_path):
    assert recipe_of("vllm serve $PWD/m", folder=tmp_path)["served_names"] == [f"{tmp_path}/m"]
