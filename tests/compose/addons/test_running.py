"""The add-ons on real Docker, with real nginx and Prometheus from Debian. Idle containers stand in for the two UIs."""

import http.client
import json
import re
import subprocess
from contextlib import closing
from types import SimpleNamespace

import openai
import pytest
import requests

from qwenstack import yamlio
from qwenstack.compose.document import to_yaml
from qwenstack.compose.render import compose_data
from qwenstack.engines import engine_named
from qwenstack.loading import load_recipe
from tests.rig.addons import addon_images, eventually, query
from tests.rig.daemon import unique_stack
from tests.rig.ports import unused_port

KEY = "planted-$key'1"
HELLO = {"model": "cpu-demo", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 4}


@pytest.fixture(scope="module")
def images(engine, base_image):
    return addon_images(engine, base_image)


@pytest.fixture(scope="module")
def stack(run, engine, images, llama_image, small_model):
    port, ports = unused_port(), {name: str(unused_port()) for name in ("WEBUI", "GRAFANA", "PROMETHEUS")}
    env = {"QWENSTACK_API_KEY": KEY} | {f"QWENSTACK_{name}_PORT": value for name, value in ports.items()}
    settings = [f"image={llama_image}", f"model={small_model}", f"port={port}", "context=1024", "threads=1"]
    settings += ["flags.metrics=null", *(f"addon_images.{name}={image}" for name, image in images.items())]
    with unique_stack(engine) as name:
        options = ["--name", name, "--with", "webui,monitoring,proxy", *(f"--set={setting}" for setting in settings)]
        started = run("up", "cpu-demo", *options, env=env)
        assert started.returncode == 0, started.stderr
        yield SimpleNamespace(
            name=name,
            port=port,
            client=openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY),
            prometheus=f"http://127.0.0.1:{ports['PROMETHEUS']}/api/v1",
            container=lambda service: engine.containers.get(f"qwenstack-{name}-{service}-1"),
        )


def send(port, path, headers=None):
    """The path goes out exactly as written."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_a_large_streamed_chat_passes_the_proxy(stack):
    chunks = list(stack.client.chat.completions.create(**HELLO, stream=True, extra_body={"padding": "x" * 3_000_000}))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason


def test_llamacpp_s_key_guards_all_that_the_proxy_adds(stack):
    assert not any(stack.container("engine").ports.values())
    for path in ("/v1/chat/completions", "/tokenize", "/detokenize", "/apply-template", "/props", "/metrics"):
        assert requests.post(f"http://127.0.0.1:{stack.port}{path}", json={}, timeout=30).status_code == 401
    # Other routes lead to the web UI, whose stand-in serves nothing.
    assert [send(stack.port, path)[0] for path in ("/health", "/", "/models", "/slots")] == [200, 502, 502, 502]


def test_prometheus_scrapes_the_engine_and_answers_every_panel(stack):
    stack.client.chat.completions.create(**HELLO)
    eventually(lambda: query(stack, "llamacpp:tokens_predicted_total > 0"))
    dashboard = json.loads(
        stack.container("grafana").exec_run(["sh", "-c", "cat $GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).output
    )
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert any("qwenstack_usage_requests" in expression for expression in expressions)
    assert len(expressions) >= len(engine_named("llamacpp").vitals.panels)
    for expression in expressions:
        eventually(lambda expression=expression: query(stack, expression))
    assert "planted" not in json.dumps(stack.container("prometheus").top())


def test_prometheus_parses_the_vllm_panels(stack):
    eventually(lambda: query(stack, "up"))
    for panel in engine_named("vllm").vitals.panels:
        assert [query(stack, expression) for expression in panel.queries.values()] == [[]] * len(panel.queries)


def test_grafana_s_data_source_leads_to_prometheus(stack):
    grafana = stack.container("grafana")
    text = grafana.exec_run(["cat", "/etc/grafana/provisioning/datasources/datasource.yml"]).output.decode()
    (source,) = yamlio.Document(text, "datasource").data["datasources"]
    eventually(lambda: not grafana.exec_run(["curl", "-f", f"{source['url']}/-/ready"]).exit_code)


def test_open_webui_s_settings_reach_the_model(stack):
    ask = """curl -fsS "$OPENAI_API_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" \
        -d '{"model": "'$DEFAULT_MODELS'", "max_tokens": 2, "messages": [{"role": "user", "content": "Hi"}]}'"""
    assert json.loads(stack.container("webui").exec_run(["sh", "-c", ask]).output)["model"] == "cpu-demo"


def test_status_names_an_add_on_that_keeps_failing(run, stack, images, demo_settings, stack_name, free_port, tmp_path):
    def failing(name):
        (status,) = json.loads(run("status", name, "--json").stdout)["stacks"]
        return [found["cause"] for found in status["findings"] if found["code"] == "addon-failing"]

    settings = [*demo_settings, f"port={free_port}", "context=256", f"addon_images.webui={images['webui']}"]
    options = ["--name", stack_name, "--with", "webui", *(f"--set={setting}" for setting in settings)]
    override = tmp_path / "failing.yml"
    override.write_text("services: {webui: {command: ['false']}}")
    env = {"QWENSTACK_WEBUI_PORT": str(unused_port())}
    run("up", "cpu-demo", *options, f"--set=compose_override={override}", env=env, check=True)
    assert eventually(lambda: failing(stack_name)) == [f"The service webui of {stack_name} fails."]
    assert failing(stack.name) == []


@pytest.fixture
def before_vllm(images, stack_name, free_port):
    """The proxy's port. The engine behind it answers everything with what it was asked, and /v1/slow stalls midway."""
    settings = ["addons=proxy", "require_api_key=false", f"addon_images.proxy={images['proxy']}", f"port={free_port}"]
    data = compose_data(load_recipe("gb10-fp8", settings, name=stack_name))
    slow = f"location /v1/slow {{ limit_rate_after 500; limit_rate 1; return 200 'data: {'x' * 1000}'; }}"
    rest = "location / { return 200 'engine $$http_host $$request_uri'; }"
    echo = f"events {{}} http {{ server {{ listen 8000; {slow} {rest} }} }}"
    data["configs"]["echo"] = {"content": echo}
    data["services"]["engine"] = {
        "image": images["proxy"],
        "command": ["nginx", "-g", "daemon off;"],
        "configs": [{"source": "echo", "target": "/etc/nginx/nginx.conf"}],
    }
    subprocess.run(["docker", "compose", "-f", "-", "up", "-d"], input=to_yaml(data, []), text=True, check=True)
    eventually(lambda: send(free_port, "/health")[0] == 200)
    return free_port


def test_the_proxy_holds_no_part_of_an_answer_back(before_vllm):
    with closing(http.client.HTTPConnection("127.0.0.1", before_vllm, timeout=20)) as connection:
        connection.request("GET", "/v1/slow")
        assert connection.getresponse().read(6) == b"data: "


def test_vllm_s_unguarded_routes_cannot_be_reached(before_vllm):
    for path in ("/v1/models", "/v1/messages?beta=true", "/v1/messages/count_tokens", "/v1/responses/resp_1a/cancel"):
        # vLLM 0.20 builds the path that it checks from the Host header, so that must be ours.
        assert send(before_vllm, path, {"Host": "example:1"}) == (200, f"engine engine:8000 {path}")
    closed = """
        /invocations /pause /docs / /v1 /v1x/models /healthz /V1/models /invocations?/v1/models
        /v1/../invocations /v1/%2e%2e/invocations /v1/..%2finvocations /v1%2f..%2finvocations /v1/%252e%252e/invocations
        /v1//../invocations //invocations /health/../invocations /invocations/../v1/models /v1/..;/invocations
        /v1\\..\\invocations /v1/models%0d%0a /v1/models#/../../invocations http://engine:8000/invocations
    """
    for path in closed.split():
        status, body = send(before_vllm, path)
        assert (status in (400, 404), re.match("engine", body)) == (True, None), path
