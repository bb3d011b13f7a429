"""The real agents get an answer from real engines, with the settings of `connect` and no route but to the stack."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from qwenstack.agents.repair import repaired
from qwenstack.agents.shapes import shapes
from qwenstack.clients.connect import connection
from qwenstack.clients.definition import load_definition
from qwenstack.clients.writing import write
from tests.agents import templates
from tests.rig import clients
from tests.rig.addons import addon_images
from tests.rig.cli import QWENSTACK
from tests.rig.daemon import unique_stack
from tests.rig.need import Unavailable, unavailable
from tests.rig.ports import unused_port
from tests.vllm.conftest import recipe_file, vllm_image  # noqa: F401

pytestmark = pytest.mark.optin

THEIR_KEY = "their-own-key"
# What a user of hosted models may have in the shell.
THEIRS = {
    **dict.fromkeys(["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"], THEIR_KEY),
    "ANTHROPIC_CUSTOM_HEADERS": f"X-Gateway: {THEIR_KEY}",
    "CLAUDE_CODE_USE_BEDROCK": "1",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
}
QUESTION = "What is the capital of France?"
ARGUMENTS = {
    # Every message is printed: after an answer that the server cuts short, it asks for more and prints only that.
    "claude-code": ["--output-format", "stream-json", "--verbose", "-p", QUESTION],
    "codex": ["exec", "--skip-git-repo-check", QUESTION],
    "aider": ["--no-git", "--yes-always", "--no-show-release-notes", "--chat-mode", "ask", "--message", QUESTION],
    "opencode": ["run", QUESTION],
    "qwen-code": ["--prompt", QUESTION],
}
NO_TELEMETRY = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "AIDER_ANALYTICS": "false",
    "AIDER_CHECK_UPDATE": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "QWEN_USAGE_STATISTICS_ENABLED": "false",
}
# As strict as Qwen3.8's. The engine takes each request whole, but the small model is shown none of the long texts, only
# the question in them: it could neither read an agent's prompt in time nor answer after it.
_ONLY_SHORT = f"""{{% set whole = m.content or '' %}}
{{% set text = '{QUESTION}' if '{QUESTION}' in whole else whole %}}
{{% if text | length > 300 %}}{{% continue %}}{{% endif %}}"""
TEMPLATE = (
    templates.template(start=templates.THREE_EFFORTS, each=templates.SYSTEM_FIRST + _ONLY_SHORT)
    .replace("if tools %}", "if tools and tools | length < 3 %}")
    .replace("{{ m.content }}", "{{ text }}")
)


@pytest.fixture(scope="module", params=["llamacpp-up", "llamacpp-compose", "llamacpp-https", "vllm-up", "vllm-compose"])
def stack(request, run, engine, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("stack"), unused_port()
    server, starter = request.param.split("-")
    settings_of_up = []
    if starter == "https":
        proxy = addon_images(engine, request.getfixturevalue("base_image"))["proxy"]
        starter, settings_of_up = "up", ["--set=https=true", f"--set=addon_images.proxy={proxy}"]
    # Only `up` reads a template of the user's own, and repairs it.
    (template := folder / "strict.jinja").write_text(TEMPLATE if starter == "up" else repaired(TEMPLATE))
    env = {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("STATE", "CACHE", "DATA")}
    with unique_stack(engine) as name:
        if server == "vllm":
            flags = {"enforce-eager": True, "kv-cache-memory-bytes": "1G", "reasoning-parser": None}
            # The clients take the server's word for the context, and the model's own is too short for their prompts.
            flags["override-generation-config"] = '{"temperature": 0, "max_new_tokens": 48}'
            settings = {
                "port": port,
                "context": 32768,
                "chat_template": str(template),
                "flags": flags,
                "sampling": None,
            }
            limits = {"VLLM_ALLOW_LONG_MAX_MODEL_LEN": 1, "VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": 1}
            recipe = request.getfixturevalue("recipe_file")(name, env=limits, **settings)
        else:
            image, model = map(request.getfixturevalue, ("llama_image", "small_model"))
            (recipe := folder / f"{name}.yml").write_text(
                f"extends: cpu-demo\nimage: {image}\nmodel: {model}\nport: {port}\ncontext: 32768\nparallel: 1\n"
                f"threads: 1\nchat_template: {template}\nsampling: null\n"
                "flags: {temp: 0, n-predict: 48, override-kv: 'llama.context_length=int:32768'}\n"
            )
        if starter == "up":
            started = run("up", recipe, *settings_of_up, env=env, timeout=580)
        else:
            run("render", recipe, "--set=health.interval=5", "-o", file := folder / "compose.yml", check=True)
            started = subprocess.run(["docker", "compose", "-f", file, "up", "--wait"], capture_output=True, text=True)
        assert started.returncode == 0, started.stderr
        yield SimpleNamespace(name=name, port=port, env=env)


@pytest.fixture
def user(client, stack, tmp_path):
    try:
        program = clients.client_program(client)
        with clients.cell(stack.port) as cell:
            (home := tmp_path / "home").mkdir()
            (work := tmp_path / "work").mkdir()
            path = os.pathsep.join([str(program.parent), os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
            env = {"HOME": str(home), "PATH": path} | stack.env | NO_TELEMETRY
            (home / ".codex").mkdir()
            (home / ".codex/config.toml").write_text("[analytics]\nenabled = false\n")

            def does(*command, **more):
                done = cell.run(command, env | more, work)
                assert done.returncode == 0, done.stdout + done.stderr
                return done

            yield SimpleNamespace(does=does, program=program, home=home, cell=cell)
    except Unavailable as error:
        unavailable(str(error))


@pytest.mark.parametrize("client", ARGUMENTS)
def test_written_settings_get_an_answer_from_a_fresh_shell(client, stack, user):
    connected = user.does(*QWENSTACK, "connect", client, stack.name, "--write", "--json")
    assert json.loads(connected.stdout)["can_serve"]
    said = " ".join(f"{each['cause']} {each['fix']}" for each in json.loads(connected.stdout)["findings"])
    trust = dict(re.findall(r"trusts the stack only after: export (\w+)=(\S+)", said))
    assert "Paris" in user.does(user.program, *ARGUMENTS[client], **trust).stdout


@pytest.mark.parametrize(
    ("client", "way"),
    [*((client, "written") for client in ARGUMENTS), ("claude-code", "printed"), ("aider", "printed")],
)
def test_the_users_other_keys_and_providers_stay_out(client, way, stack, user):
    (user.home / ".claude").mkdir()
    (user.home / ".claude/settings.json").write_text(json.dumps({"apiKeyHelper": f"echo {THEIR_KEY}", "env": THEIRS}))
    (user.home / ".aider.conf.yml").write_text(f"openai-api-key: {THEIR_KEY}\nweak-model: gpt-4o-mini\n")
    printed = user.does(*QWENSTACK, "connect", client, stack.name, *["--write"] if way == "written" else []).stdout
    script = f'{printed if way == "printed" else ""}exec "$@"'
    assert "Paris" in user.does("sh", "-c", script, "-", user.program, *ARGUMENTS[client], **THEIRS).stdout
    assert THEIR_KEY not in user.cell.sent.read_text()


@pytest.mark.parametrize("client", ARGUMENTS)
def test_run_gets_an_answer_although_the_clients_files_name_another_server(client, stack, user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.delenv("XDG_CONFIG_HOME")
    files = write(connection(load_definition(client), "gb10-nvfp4"))
    before = [file.path.read_text() for file in files]
    done = user.does(*QWENSTACK, "connect", client, stack.name, "--run", "--", *ARGUMENTS[client], **THEIRS)
    assert "Paris" in done.stdout
    assert [file.path.read_text() for file in files] == before
    assert THEIR_KEY not in user.cell.sent.read_text()


@pytest.mark.parametrize(
    ("client", "is_cured"),
    [("claude-code", False), ("claude-code", True), ("codex", False), ("codex", True), ("aider", False)],
)
def test_the_recorded_shape_is_what_the_client_sends(client, is_cured, stack, user, monkeypatch):
    monkeypatch.setenv("HOME", str(user.home))
    shape = shapes()[client]
    made = connection(load_definition(client), stack.name)
    made.values.cures = shape.cures if is_cured else ()
    write(made)
    user.does("sh", "-c", '"$@" || true', "-", user.program, *ARGUMENTS[client])
    head, body = user.cell.requests()[0]
    expected = shape.cured(made.values.cures)
    roles = ["system"] * ("system" in body) + [each["role"] for each in body.get("input") or body["messages"]]
    assert roles == expected.opening
    assert {tool.get("type", "function") for tool in body.get("tools", [])} == set(expected.tool_types)
    assert body.get("output_config", {}).get("effort") == expected.effort
    assert expected.fields.keys() <= body.keys()
    assert all(f"{name}: {value}" in head for name, value in expected.headers.items())


@pytest.mark.parametrize("client", ["aider"])
def test_the_clients_have_no_route(client, user):
    assert user.does("ip", "route", "show", "default").stdout == ""
    assert [line.split()[1] for line in user.does("ip", "-o", "link", "show", "up").stdout.splitlines()] == ["lo:"]
