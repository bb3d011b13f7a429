import json
import subprocess
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.rig.model import smaller_quant


def ask(demo, path, body=None, timeout=60):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {demo.key}"}
    request = Request(demo.url + path, body and json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request, timeout=timeout) as answer:
        return json.load(answer)


def chat(demo, model, **more):
    body = {"model": model, "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 4}
    return ask(demo, "/v1/chat/completions", body, **more)["choices"][0]["message"]["content"]


def second(*more):
    return [f"more_models.q4.model={smaller_quant()}", "more_models.q4.context=512", *more]


def test_up_proves_two_models_and_the_other_commands_tell_them_apart(demo, run):
    started = demo.started(*second("more_models.q4.served_names=four:bit"), env={"QWENSTACK_API_KEY": "a-test-key"})
    assert "2 of the 2 models can be loaded at once" in started.stderr
    assert demo.status()["models"] == {"cpu-demo": "ready", "q4": "ready"}

    checked = json.loads(run("check", demo.name, "--model=four:bit", "--only=stream", "--quick", "--json").stdout)
    assert (checked["ok"], checked["subject"]["model"]) == (True, "q4")
    assert checked["subject"]["model_file"].endswith("Q4_0.gguf")
    assert "Use one of: cpu-demo, q4" in run("chat", demo.name, "-m", "Hello", "--model=q5").stderr

    connected = json.loads(run("connect", "openai", demo.name, "--model=q4", "--json").stdout)
    assert (connected["model"], connected["context"], connected["models"]) == ("q4", 512, ["cpu-demo", "q4"])


def test_under_plain_compose_models_load_on_request_and_a_broken_one_is_reported(demo, run, tmp_path):
    (broken := tmp_path / "broken $HOME.gguf").write_bytes(smaller_quant().read_bytes()[: 4 << 20])
    settings = second(f"more_models.bad.model={broken}", "health.interval=1")
    rendered = run("render", *demo.arguments(*settings), "-o", str(file := tmp_path / "compose.yml"))
    assert "it ends the requests" in file.read_text(), rendered.stderr
    subprocess.run(["docker", "compose", "-f", file, "up", "--wait"], check=True, capture_output=True)
    assert (demo.status()["state"], set(demo.status()["models"].values())) == ("asleep", {"unloaded"})
    assert sorted(model["id"] for model in ask(demo, "/v1/models")["data"]) == ["bad", "cpu-demo", "q4"]

    assert chat(demo, "cpu-demo")
    assert chat(demo, "q4")
    assert demo.status()["models"] == {"cpu-demo": "unloaded", "q4": "ready", "bad": "unloaded"}

    with pytest.raises(OSError, match=r"500|timed out"):
        chat(demo, "bad", timeout=2)
    assert ask(demo, "/health") == {"status": "ok"}
    assert any(demo.status()["state"] == "degraded" for _ in range(10))
    assert demo.status()["detail"].startswith("bad failed to load")
    assert chat(demo, "q4")
    assert "error: Model bad: The GGUF file is cut short" in run("diagnose", demo.name).stdout


@pytest.mark.optin
def test_a_model_that_cannot_load_fails_up_and_is_rolled_back(demo, tmp_path):
    (broken := tmp_path / "broken.gguf").write_bytes(smaller_quant().read_bytes()[: 4 << 20])
    demo.started(*second("loaded_models=1"))
    container = demo.status()["container_id"]
    assert "asking q4" not in demo.started(*second("loaded_models=1")).stderr
    assert demo.status()["container_id"] == container

    failed = demo.up(*second(f"more_models.bad.model={broken}"), options=["--force"])
    assert "The model bad failed to load" in failed.stderr
    assert "Rolled back" in failed.stderr
    assert demo.status()["models"] == {"cpu-demo": "ready", "q4": "unloaded"}
