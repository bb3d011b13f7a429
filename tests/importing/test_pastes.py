"""One launch, written in all the ways that people pass it around."""

import pytest

from qwenstack.errors import InputError
from tests.importing.helpers import imported, notes_of, recipe_of

VLLM = {"engine": "vllm", "model": "Qwen/Q-27B", "port": 8123, "context": 4096}
VLLM_PASTES = {
    "plain": "vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "module": "python3 -u -m vllm.entrypoints.openai.api_server --model Qwen/Q-27B --port=8123 --max_model_len 4K",
    "model last": "vllm serve --port 8123 --max-model-len 4096 Qwen/Q-27B",
    "prompt and output": "$ vllm serve Qwen/Q-27B \\\n> --port 8123 \\\n> --max-model-len 4096\nINFO it's up",
    "long prompt": "(venv) me@spark:~/llm$ vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "bracket prompt": "[me@spark llm]$ vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "root prompt": "# vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "fences": "Here's mine:\n```bash\nexport P=8123\n```\nthen (it's slow):\n```\n"
    "vllm serve Qwen/Q-27B --port $P --max-model-len 4096\n```\nThat's all.",
    "prose": "Here's what I run:\n\nP=8123\nvllm serve Qwen/Q-27B --port $P --max-model-len 4096\n\nIt's fast.",
    "inline code": "I ran `vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096` and it didn't start.",
    "space after backslash": "vllm serve Qwen/Q-27B \\ \n  --port 8123 \\\t\n  --max-model-len 4096 \\\n",
    "comment after backslash": "vllm serve Qwen/Q-27B \\  # it's big\n --port 8123 \\ # ours\n --max-model-len 4096",
    "comment in between": "vllm serve Qwen/Q-27B \\\n  # --port 1 \\\n\n  --port 8123 \\\n  --max-model-len 4096",
    "backtick comment": "vllm serve Qwen/Q-27B `# why` \\\n  --port 8123 \\\n  --max-model-len 4096",
    "lost backslashes": "vllm serve Qwen/Q-27B\n  --port 8123\n  --max-model-len 4096",
    "lost line breaks": "vllm serve Qwen/Q-27B \\   --port 8123 \\ --max-model-len 4096",
    "typography": "vllm\u00a0serve \u201cQwen/Q-27B\u201d \u2013port \u20188123\u2019 \u2014max-model-len 4096",
    "wrappers": "sudo -E nohup env A=1 uv run vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096 >log 2>&1 &",
    "uvx": "uv run --with vllm vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096 | tee log",
    "after installing": "pip install vllm && vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "tmux": "tmux new -d -s llm 'vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096'",
    "docker exec": "docker exec -it box vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "unit": '[Unit]\nDescription=Bob\'s model\n[Service]\nEnvironment="P=8123"\n'
    "ExecStart=%h/v/bin/vllm serve Qwen/Q-27B \\\n  --port ${P} --max-model-len 4096\nRestart=always",
    "eval": 'CMD="vllm serve Qwen/Q-27B"\nCMD+=" --port 8123"\neval "$CMD --max-model-len $((4*1024))"',
    "docker": "sudo docker run -itd --rm --gpus=all -p8123:8000 vllm/vllm-openai Qwen/Q-27B --max-model-len 4096",
    "podman": "podman container run --net host vllm/vllm-openai --model Qwen/Q-27B --port 8123 --max-model-len 4096",
    "id captured": "ID=$(docker run -d -p 8123:80 vllm/vllm-openai Qwen/Q-27B --port 80 --max-model-len 4096)",
    "entrypoint": "docker run -p 8123:8000 --entrypoint bash x/y -lc 'vllm serve Qwen/Q-27B --max-model-len 4096'",
    "nameless image": "docker run -p 8123:8000 x/y --model Qwen/Q-27B --max-model-len 4096 --enforce-eager",
    "docker in PowerShell": "PS C:\\Users\\me> docker run `\n>> -p 8123:8000 `\n>> vllm/vllm-openai:latest `\n"
    ">> --model Qwen/Q-27B --max-model-len 4096",
    "docker in cmd": "docker run ^\n -p 8123:8000 ^\n vllm/vllm-openai ^\n --model Qwen/Q-27B --max-model-len 4096",
    "folded command": "services:\n  a:\n    image: vllm/vllm-openai\n    ports: [8123:8000]\n    command: >\n"
    "      --model Qwen/Q-27B \\\n      --max-model-len ${CTX:-4096}",
    "commented command": "services:\n  a:\n    image: vllm/vllm-openai\n    ports: [8123:8000]\n    command: |\n"
    "      Qwen/Q-27B\n      # it's short\n      --max-model-len 4096",
    "pairs in a list": "services:\n  a:\n    image: vllm/vllm-openai\n    ports: [{target: 8000, published: 8123}]\n"
    "    command: [--model Qwen/Q-27B, --max-model-len 4096]",
    "service alone": "  a:\n    image: vllm/vllm-openai\n    ports:\n      - 8123:8000/tcp\n"
    "    command: Qwen/Q-27B --max-model-len 4096",
    "shell entrypoint": "services:\n  a:\n    image: x/y\n    network_mode: host\n    environment: {P: 8123}\n"
    "    entrypoint: [/bin/bash, -c]\n    command:\n      - vllm serve Qwen/Q-27B --port $$P --max-model-len 4096",
    "anchors": "x-base: &base\n  image: vllm/vllm-openai\n  ports: [8123:8000]\nservices:\n  ui: {image: x/webui}\n"
    "  a:\n    <<: *base\n    command: Qwen/Q-27B --max-model-len 4096",
    "extends": "services:\n  base: {image: vllm/vllm-openai, ports: [8123:8000]}\n"
    "  a: {extends: base, command: Qwen/Q-27B --max-model-len 4096}",
    "compose as JSON": '{"services": {"a": {"image": "vllm/vllm-openai", "ports": ["8123:8000"], '
    '"command": ["Qwen/Q-27B", "--max-model-len", 4096]}}}',
    "compose in a here-document": "cat > compose.yml <<'EOF'\nservices:\n  a:\n    image: vllm/vllm-openai\n"
    "    ports: [8123:8000]\n    command: Qwen/Q-27B --max-model-len 4096\nEOF\ndocker compose up",
    "compose in a fence": "Mine:\n```yaml\nservices:\n  a:\n    image: vllm/vllm-openai\n    ports: [8123:8000]\n"
    "    command: Qwen/Q-27B --max-model-len 4096\n```\n```sh\ndocker compose up\n```",
    "prose after the commands": "P=8123\nvllm serve Qwen/Q-27B --port $P \\\n --max-model-len 4096\n\n"
    "1. that's all, and the users' keys don't matter\n2. **Don't** stop it",
    "prose around Compose": "Here's mine.\nservices:\n  a:\n    image: vllm/vllm-openai\n    ports: [8123:8000]\n"
    "    command: Qwen/Q-27B --max-model-len 4096\n\nThat's all.",
    "a log above a service": "date: today | mode: api\n\n  a:\n    image: vllm/vllm-openai\n    ports: [8123:8000]\n"
    "    command: Qwen/Q-27B --max-model-len 4096",
    "options after -c": "services:\n  a:\n    image: x/y\n    ports: [8123:8000]\n    command: >\n"
    '      bash -c -i "vllm serve Qwen/Q-27B\n      --max-model-len 4096"',
    "options before -c": "docker run -p 8123:8000 x/y bash -euo pipefail --login -c "
    """'exec vllm serve "$@"' -- Qwen/Q-27B --max-model-len 4096""",
    "after helpers": "I=vllm/vllm-openai\ndocker run --entrypoint python3 $I -c 'fetch()'\n"
    "docker run --entrypoint hf $I download a/b\ndocker run $I /opt/get.py --model a/b\ndocker run $I --help\n"
    "docker run --entrypoint python3 $I -m fetch --model a/b\n"
    "docker run -p 8123:8000 $I Qwen/Q-27B --max-model-len 4096",
    "after a mention": "vllm serve is what you need\nvllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "exec in an idle container": "docker run -d --name box -p 8123:8000 x/y sleep infinity\n"
    "docker exec box bash -c 'vllm serve Qwen/Q-27B --max-model-len 4096'",
    "through a script": "./launch-cluster.sh --solo exec vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096",
    "cut short": "vllm serve Qwen/Q-27B --port 8123 --max-model-len 4096 ...",
}

LLAMA = {"model": "/mnt/c/my models/q.gguf", "context": 4096, "tensor_split": [1, 2]}
KWARGS = '{"a":"b c"}'
WINDOWS_PASTES = {
    "cmd": r'llama-server.exe -m "C:\my models\q.gguf" -c 4096 -ts 1,2 --chat-template-kwargs "{\"a\":\"b c\"}"',
    "prompt": r'C:\>llama-server -m "C:\my models\q.gguf" -c 4096 -ts 1,2 --chat-template-kwargs "{""a"":""b c""}"',
    "batch file": r"""
        @ECHO OFF
        REM it's a test
        set "Dir=C:\my models"
        if not defined CTX set /a CTX=4*1024
        if "%1"=="big" (
          set CTX=9
        ) else (
          set SPLIT=1,2
        )
        set LLAMA_CHAT_TEMPLATE_KWARGS={"a":"b c"}
        start "llama server" /b "%~dp0llama-server.exe" -m "%DIR%\q.gguf" ^
          :: -c 1 ^
          -c %ctx% -ts !SPLIT! %* > log.txt 2>&1
        pause""",
    "single quotes in cmd": 'llama-server ^\n -m "C:\\my models\\q.gguf" -c 4096 -ts 1,2 ^\n'
    """ --chat-template-kwargs '{"a":"b c"}'""",
    "one line of PowerShell": r""".\llama-server.exe -m 'C:\my models\q.gguf' -c 4096 -ts 1,2 """
    """--chat-template-kwargs '{"a":"b c"}'""",
    "backticks": r"""
        & "C:\llm\llama-server.exe" `
          -m "C:\my models\q.gguf" ` # the model
          -c 4096 -ts 1,2 `
          --chat-template-kwargs '{\"a\":\"b c\"}'""",
    "splatting": r"""
        <# it's a test #>
        [CmdletBinding()]
        param([Parameter(Mandatory=$false)][int]$Ctx = 4 * 1024, [switch]$Big)
        $dir = 'C:\my models'
        $env:LLAMA_CHAT_TEMPLATE_KWARGS = "{`"a`":`"b c`"}"
        $list = @(
            '-m', (Join-Path $dir 'q.gguf')
            '-c', $Ctx
        )
        if ($Big) { $list += '-c', 9 }
        else { $list += @('-ts', '1,2') }
        if (-not (Test-Path $dir)) { throw "No $dir" }
        try { & "$PSScriptRoot\llama-server.exe" @list 2>&1 | Tee-Object log } finally { Write-Host "llama-server" }
        """,
    "Start-Process": r"""
        $model = "C:\my models" + "\q.gguf"
        $start = @{
            FilePath = 'llama-server.exe'
            ArgumentList = "-m `"$($model)`" -c 4096 -ts 1,2 " + '--chat-template-kwargs "{\"a\":\"b c\"}"'
            NoNewWindow = $true
        }
        $process = Start-Process @start""",
    "backslashes after a drive": 'llama-server.exe \\\n -m "C:\\my models\\q.gguf" -c 4096 -ts 1,2 \\\n'
    """ --chat-template-kwargs '{"a":"b c"}'""",
}


def part(data, wanted):
    return {key: data.get(key) for key in wanted}


@pytest.mark.parametrize("paste", VLLM_PASTES.values(), ids=VLLM_PASTES)
def test_each_form_gives_the_same_launch(paste):
    assert part(recipe_of(paste), VLLM) == VLLM


@pytest.mark.parametrize("paste", WINDOWS_PASTES.values(), ids=WINDOWS_PASTES)
def test_each_windows_form_gives_the_same_launch(paste):
    data = recipe_of(paste)
    assert part(data, LLAMA) == LLAMA
    assert data["flags"] == {"chat-template-kwargs": KWARGS}


@pytest.mark.parametrize(
    "typed", ["'{\u201ca\u201d:\u201cb c\u201d}'", "\u2018{\u201ca\u201d:\u201cb c\u201d}\u2019", KWARGS]
)
def test_json_survives_typography_and_lost_quotes(typed):
    assert (
        recipe_of(f"llama-server -m /q.gguf --chat-template-kwargs {typed}")["flags"]["chat-template-kwargs"] == KWARGS
    )


def test_typography_inside_real_quotes_is_text():
    text = "I\u2019ll stop \u2014now, \u201cdone\u201d"
    data = recipe_of(f'llama-server \u2013m /q.gguf --reasoning-budget-message "{text}"')
    assert data["flags"] == {"reasoning-budget-message": text}


def test_a_line_that_a_shell_would_have_lost_is_reported():
    assert "paste.txt:2 starts with a flag" in notes_of(imported(VLLM_PASTES["lost backslashes"]))


def test_a_final_backslash_does_not_swallow_the_next_command():
    result = imported("llama-server -m /q.gguf \\\n\necho done")
    assert "echo" not in notes_of(result)


@pytest.mark.parametrize(
    ("paste", "said"),
    [
        ("", "does not start vLLM or llama.cpp"),
        ('echo "vllm serve a/b"', "does not start"),
        ("llama-server --help", "does not start"),
        ("docker run -p 1:1 lmsysorg/sglang python -m sglang.launch_server --model a/b", "It names sglang"),
        ("llama-cli -m q.gguf", "It names llama-cli"),
        ("services:\n  db: {image: postgres}", "does not start"),
        ("apiVersion: v1\nspec:\n  containers:\n    - image: vllm/vllm-openai", "Kubernetes"),
        ("llama-server --port 1", "names no model"),
        ("vllm serve ... --port 1", "names no model"),
        ("\nvllm serve a/b --x 'open", "paste.txt:2: this quote is never closed"),
        ("vllm serve $MODEL", "--var MODEL=VALUE"),
        ("vllm serve <model-id>", "--var model_id=VALUE"),
        ("llama-server -m $(ls *.gguf)", "Write the value into the file"),
        ("llama-server -m q.gguf -c lots", "context should be a whole number"),
        ("services:\n  a:\n\timage: x", "not valid YAML"),
    ],
)
def test_refusals_say_why(paste, said):
    with pytest.raises(InputError) as refusal:
        imported("\n" + paste)
    assert said in str(refusal.value)
