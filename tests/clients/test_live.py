"""What `connect` prints, run against real llama.cpp behind an API key."""

import json
import os
import subprocess
import sys

import pytest

from tests.agents.templates import DROPS_SECOND_SYSTEM
from tests.rig.daemon import unique_stack
from tests.rig.need import program
from tests.rig.ports import unused_port

KEY = {"QWENSTACK_API_KEY": "planted-key-4417"}


@pytest.fixture(scope="module")
def stack(engine, run, llama_image, small_model, tmp_path_factory):
    (template := tmp_path_factory.mktemp("template") / "lossy.jinja").write_text(DROPS_SECOND_SYSTEM)
    settings = [f"image={llama_image}", f"model={small_model}", f"port={unused_port()}", "context=1024", "parallel=2"]
    options = [
        word
        for setting in [*settings, "threads=1", f"chat_template={template}", "repair_template=false"]
        for word in ("--set", setting)
    ]
    with unique_stack(engine) as name:
        started = run("up", "cpu-demo", "--name", name, *options, env=KEY)
        assert started.returncode == 0, started.stderr
        assert "For Codex, the chat template silently leaves out" in started.stderr.partition("] ready")[0]
        yield name


@pytest.fixture
def printed(run, stack):
    def connect(client, *options):
        result = run("connect", client, stack, *options)
        assert result.returncode == 0, result.stderr
        assert KEY["QWENSTACK_API_KEY"] not in result.stdout + result.stderr
        return result.stdout

    return connect


def output_of(*argv, key=KEY):
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith(("ANTHROPIC", "OPENAI"))}
    result = subprocess.run(argv, env=env | key, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_the_official_sdks_get_an_answer(printed, sdk):
    assert output_of(sys.executable, "-c", printed(sdk)).strip()


def test_claude_codes_variables_work_in_the_anthropic_sdk(printed):
    code = (
        "import os, anthropic; print(anthropic.Anthropic().messages.create(model=os.environ['ANTHROPIC_MODEL'], "
        "max_tokens=4, messages=[{'role': 'user', 'content': 'Hi'}]).usage.output_tokens)"
    )
    assert int(output_of("sh", "-c", printed("claude-code") + '"$0" -c "$1"', sys.executable, code)) > 0


def test_curl_needs_the_right_key(printed):
    program("curl")
    script = printed("curl")
    assert json.loads(output_of("sh", "-c", script))["choices"][0]["message"]["content"]
    assert json.loads(output_of("sh", "-c", script, key={"QWENSTACK_API_KEY": "wrong"}))["error"]["code"] == 401


def test_a_second_container_gets_an_answer(printed, llama_image):
    made = json.loads(printed("curl", "--from", "container", "--json"))
    network = made["routes"]["container"]["setup"].split()[3]
    options = ["--rm", "--network", network, "-e", "QWENSTACK_API_KEY", "--entrypoint", "sh"]
    answer = output_of("docker", "run", *options, llama_image, "-c", made["settings"])
    assert json.loads(answer)["choices"][0]["message"]["content"]


def test_lost_text_is_found_at_a_url_without_the_template_or_docker(run, printed, tmp_path):
    url = json.loads(printed("curl", "--json"))["url"]
    no_docker = {"DOCKER_HOST": f"unix://{tmp_path}/none"}

    def finding(client, words):
        made = json.loads(run("connect", client, "--url", url, "--json", env=KEY | no_docker).stdout)
        assert (made["url"], made["context"], made["needs_api_key"]) == (url, 512, True)
        return next(each for each in made["findings"] if words in each["cause"])

    assert finding("claude-code", "silently leaves out later system messages")["code"] == "cured"
    assert finding("codex", "silently drops")["code"] == "cannot-serve"
    assert "wants an API key" in run("connect", "codex", "--url", url, env=no_docker).stderr


def test_chat_answers(run, stack):
    result = run("chat", stack, "--max-tokens", 8, input="Count to twenty.")
    assert result.stdout.strip()
    assert "tokens/s" in result.stderr


def test_a_recipe_that_is_not_running_is_described_on_paper(run, tmp_path):
    (recipe := tmp_path / "old.yml").write_text("extends: gb10-awq\nimage: vllm/vllm-openai:v0.22.1\n")
    result = run("connect", "codex", str(recipe))
    assert result.returncode == 0
    assert 'base_url = "http://127.0.0.1:8000/v1"' in result.stdout
    assert "were not tried" in result.stderr
    assert "vLLM 0.22.1 is too old" in result.stderr
