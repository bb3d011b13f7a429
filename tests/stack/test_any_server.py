"""`engine: custom` and `tune --race`, on real Docker with real Ollama and llama.cpp."""

import json

import pytest
import requests

from qwenstack import yamlio
from qwenstack.runtime.daemon import connect
from qwenstack.runtime.stacks import find_stack
from tests.hub.fixtures import hub
from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.addons import addon_images, eventually
from tests.rig.ollama import ollama_folder
from tests.rig.ports import unused_port

__all__ = ["hub"]

pytestmark = pytest.mark.optin

MODELFILE = """FROM /models/{file}
PARAMETER num_thread 1
TEMPLATE \"\"\"{{{{ if .Tools }}}}{{{{ end }}}}{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
\"\"\"
"""
START = "ollama serve & until ollama list; do sleep 0.2; done; ollama create {served_name} -f /Modelfile && wait"
DEAF = "{% for message in messages %}{% endfor %}<|im_start|>user\nSay hello.<|im_end|>\n<|im_start|>assistant\n"


def saved(folder, name, data):
    path = folder / f"{name}.yml"
    path.write_text(yamlio.dump(data))
    return path


def ask(port, key, model):
    body = {"model": model, "messages": [{"role": "user", "content": "What is the capital of France?"}]}
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    url = f"http://127.0.0.1:{port}/v1/chat/completions"
    return requests.post(url, json=body | {"temperature": 0, "max_tokens": 12}, headers=headers, timeout=120)


@pytest.fixture
def ollama(engine, base_image, small_model, tmp_path, stack_name, free_port):
    """It takes no key, so the proxy asks for one."""
    (tmp_path / "Modelfile").write_text(MODELFILE.format(file=small_model.name))
    mounts = {str(ollama_folder()): "/opt/ollama", "Modelfile": "/Modelfile"}
    data = {
        "engine": "custom",
        "image": base_image,
        "model": str(small_model),
        "served_names": ["small:latest"],
        "port": free_port,
        "context": 2048,
        "server": {
            "command": ["sh", "-c", START],
            "port": 11434,
            "health_path": "/v1/models/small:latest",
            "data": "/root/.ollama",
        },
        "env": {
            "PATH": "/opt/ollama/bin:/usr/bin:/bin",
            "WEIGHTS": "{model}",
            "OLLAMA_HOST": "0.0.0.0:{port}",
            "OLLAMA_CONTEXT_LENGTH": "{context}",
            "OLLAMA_NO_CLOUD": "1",
        },
        "addon_images": {"proxy": addon_images(engine, base_image)["proxy"]},
        "container": {"gpus": "none", "mounts": [{"source": s, "target": t} for s, t in mounts.items()]},
        "health": {"interval": 2},
    }
    return saved(tmp_path, stack_name, data)


def test_a_server_that_takes_no_key_gets_the_whole_life_of_a_stack(run, ollama, stack_name, free_port, xdg_home):
    started = run("up", ollama)
    assert (started.returncode, "warning" in started.stderr) == (0, False), started.stderr
    key = run("key", stack_name).stdout.strip()
    assert ask(free_port, None, "small:latest").status_code == 401
    assert requests.get(f"http://127.0.0.1:{free_port}/api/tags", timeout=10).status_code == 404
    assert "Paris" in ask(free_port, key, "small:latest").text
    assert any((xdg_home / "cache" / "qwenstack-data").glob("*/ollama/models/blobs/*"))
    assert eventually(lambda: find_stack(connect(), stack_name).health == "healthy")

    checked = run("check", stack_name, "--only", "chat,stream")
    assert checked.returncode == 0, checked.stderr
    timed = run("bench", stack_name, "--prompt=64", "--generate=8", "--depth=0", "--concurrency=1", "--json")
    assert json.loads(timed.stdout)["speeds"]["measurements"][0]["generation_speed"]["mean"] > 0
    assert f"127.0.0.1:{free_port}/v1" in run("connect", "openai", stack_name).stdout
    assert stack_name in run("service", "install", stack_name, "--print").stdout

    broken = run("up", ollama, "--set", "server.command=[sh, -c, 'echo {served_name}; exit 3']")
    assert (broken.returncode, "Rolled back" in broken.stderr) == (1, True), broken.stderr
    assert "Paris" in ask(free_port, key, "small:latest").text
    assert run("down", stack_name).returncode == 0


def test_a_server_with_its_own_key_and_a_hub_model_needs_no_proxy_and_comes_back_from_a_hang(
    run, engine, hub, llama_image, small_model, tmp_path, stack_name, free_port
):
    commit = hub.publish({"tiny-Q8_0.gguf": small_model.read_bytes()})
    command = ["-m", "{model}", "-a", "{served_name}", "-c", "512", "-t", "1", "--port", "{port}"]
    server = {"command": command, "port": 7000, "health_path": "/props", "key_variable": "LLAMA_API_KEY"}
    data = {
        "engine": "custom",
        "image": llama_image,
        "model": f"{REPOSITORY}:Q8_0",
        "port": free_port,
        "server": server,
    }
    data |= {"container": {"gpus": "none"}, "health": {"interval": 1, "hang_after": 1}}
    started = run("up", saved(tmp_path, stack_name, data))
    assert started.returncode == 0, started.stderr
    stack = find_stack(connect(), stack_name)
    assert (ask(free_port, None, stack_name).status_code, stack.guard_id) == (401, "")
    assert f"/snapshots/{commit}/" in engine.containers.get(stack.container_id).attrs["Config"]["Cmd"][1]
    assert eventually(lambda: find_stack(connect(), stack_name).health == "healthy")

    engine.containers.get(stack.container_id).exec_run(["sh", "-c", "kill -STOP $(cat /proc/1/task/1/children)"])
    assert eventually(lambda: find_stack(connect(), stack_name).restarts)
    assert eventually(lambda: "Paris" in ask(free_port, stack.api_key, stack_name).text)


def test_a_race_names_a_winner_drops_a_wrong_entry_and_puts_back_what_ran(
    run, engine, ollama, llama_image, small_model, tmp_path, stack_name
):
    ours = {"extends": "cpu-demo", "image": llama_image, "model": str(small_model), "context": 2048, "threads": 1}
    right = saved(tmp_path, f"{stack_name}-right", ours | {"port": unused_port()})
    wrong = saved(tmp_path, f"{stack_name}-wrong", ours | {"template_text": DEAF, "repair_template": False})
    run("up", right, check=True)
    before = find_stack(connect(), right.stem)

    options = ["--only=chat,stream", "--repeats=2", "--generate=16", "--json"]
    raced = run("tune", "--race", wrong, ollama, right, *options, timeout=900)
    assert raced.returncode == 0, raced.stderr
    assert raced.stderr.startswith(f"The race downloads nothing.\nIt pauses {right.stem}")
    # Each warning comes once, under the entry that it is about.
    before_any, *of_entries = [part.count("the chat template") for part in raced.stderr.split("\nstarting ")]
    assert (before_any, of_entries[-1]) == (0, 1), raced.stderr
    result = json.loads(raced.stdout)
    first, second, last = result["standings"]
    assert {first["entry"], second["entry"]} == {str(ollama), str(right)}
    assert (result["winner"], first["dropped"], second["dropped"]) == (first["entry"], None, None), raced.stderr
    assert 0 < first["turn_seconds"]["mean"] <= second["turn_seconds"]["mean"]
    assert (last["entry"], "did not say Paris" in last["dropped"]["cause"]) == (str(wrong), True)

    after = find_stack(connect(), right.stem)
    assert (after.container_id, after.is_running) == (before.container_id, True)
    assert engine.containers.list(all=True, filters={"label": f"io.qwenstack.stack={right.stem}-tuning"}) == []
    assert run("report", *first["runs"], *second["runs"]).returncode == 0
    print(raced.stderr, result["verdict"])
