"""People's keys, limits, usage and HTTPS, with real nginx in front of real llama.cpp."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import requests

from tests.rig.addons import addon_images, eventually
from tests.rig.daemon import unique_stack
from tests.rig.ports import unused_port
from tests.rig.strangers import answered_without_key

HELLO = {"messages": [{"role": "user", "content": "Héllo"}], "max_tokens": 3}


@pytest.fixture(scope="module")
def team(run, engine, base_image, llama_image, small_model, tmp_path_factory):
    port, authority = unused_port(), tmp_path_factory.mktemp("team") / "authority.pem"
    settings = [
        f"image={llama_image}",
        f"model={small_model}",
        f"port={port}",
        "context=4096",
        "parallel=2",
        "threads=1",
    ]
    settings += ["https=true", "requests_per_key=1", "require_api_key=true"]
    settings += [f"addon_images.proxy={addon_images(engine, base_image)['proxy']}"]
    with unique_stack(engine) as name:
        started = run("up", "cpu-demo", "--name", name, *(f"--set={each}" for each in settings), check=True)
        assert f"https://127.0.0.1:{port}/v1" in started.stdout

        def key(*options):
            return run("key", name, *options, check=True).stdout.strip()

        def ask(key, path="/v1/chat/completions", body=HELLO, **more):
            url, headers = f"https://localhost:{port}{path}", {"Authorization": f"Bearer {key}"}
            method = "POST" if body else "GET"
            return requests.request(method, url, json=body, headers=headers, verify=authority, timeout=300, **more)

        def usage():
            return {row["person"]: row for row in json.loads(run("usage", name, "--json").stdout)["usage"]}

        authority.write_text(key("--authority"))
        proxy = engine.containers.get(f"qwenstack-{name}-proxy-1")
        yield SimpleNamespace(
            name=name, port=port, authority=authority, key=key, ask=ask, usage=usage, proxy=proxy, owner=key()
        )


def test_one_is_revoked_while_the_other_streams_and_usage_agrees_with_the_engine(team):
    def counters():
        text = team.ask(team.owner, "/metrics", None).text
        return [
            int(re.search(rf"(?m)^llamacpp:{name}_total (\d+)", text)[1])
            for name in ("prompt_tokens", "tokens_predicted")
        ]

    keys, before = {name: team.key("--add", name) for name in ("Zoë", "bob")}, counters()
    long = HELLO | {"stream": True, "max_tokens": 60, "ignore_eos": True, "cache_prompt": False}
    streams = [team.ask(key, body=long, stream=True) for key in keys.values()]
    refused = team.ask(keys["Zoë"])
    assert (refused.status_code, "at once, which is 1" in refused.json()["error"]["message"]) == (429, True)
    team.key("--revoke", "BOB")
    assert team.ask(keys["bob"]).status_code == 401
    for stream in streams:
        *events, last = [line.removeprefix(b"data: ") for line in stream.iter_lines() if line]
        assert (json.loads(events[-1])["choices"][0]["finish_reason"], last) == ("length", b"[DONE]")

    used = team.usage()
    totals = [used["Zoë"][measure] + used["bob"][measure] for measure in ("prompt_tokens", "generated_tokens")]
    assert totals == [now - then for now, then in zip(counters(), before, strict=True)]
    assert (used["Zoë"]["requests"], used["Zoë"]["seconds"] > 0) == (1, True)
    assert re.findall(r"Zoë|bob", team.key("--list")) == ["Zoë"]
    kept = team.proxy.exec_run(["sh", "-c", "cd /var/lib/qwenstack; cat people.json usage/*"]).output.decode()
    assert not re.search("sk-qwenstack|llo", kept + team.proxy.logs().decode())

    team.proxy.restart(timeout=1)
    eventually(lambda: team.ask(keys["Zoë"], "/v1/models", None).ok)
    assert (team.usage(), team.ask(keys["Zoë"], "/metrics", None).status_code) == (used, 403)


def test_every_api_is_counted_streamed_or_not(team):
    key = team.key("--add", "counted")
    prompt = generated = 0
    for path, body in [("/v1/messages", HELLO), ("/v1/responses", {"input": "Hi", "max_output_tokens": 3})]:
        told = team.ask(key, path, body).json()["usage"]
        assert "event: " in team.ask(key, path, body | {"stream": True}).text
        prompt += 2 * (told["input_tokens"] + told.get("cache_read_input_tokens", 0))
        generated += 2 * told["output_tokens"]
    assert team.ask(key, "/v1/messages/count_tokens").ok
    used = team.usage()["counted"]
    assert (used["requests"], used["prompt_tokens"], used["generated_tokens"]) == (4, prompt, generated)


def test_the_oldest_days_go(team):
    days = "cd /var/lib/qwenstack/usage; rm -f *; for n in $(seq 1000 1450); do touch $n-01-01.json; done"
    team.proxy.exec_run(["sh", "-c", days])
    team.ask(team.owner)
    eventually(lambda: len(team.proxy.exec_run("ls /var/lib/qwenstack/usage").output.split()) == 400)
    team.proxy.exec_run(["sh", "-c", "rm /var/lib/qwenstack/usage/1*"])


def test_nothing_but_health_answers_a_stranger(team):
    routes = ["/health", "/v1/models", "/models", "/props", "/metrics", "/usage", "/tokenize", "/v1/completions", "/"]
    assert answered_without_key(f"https://localhost:{team.port}", routes, "cpu-demo", verify=team.authority) == {
        "/health"
    }
    with pytest.raises(requests.exceptions.SSLError):
        requests.get(f"https://localhost:{team.port}/health", timeout=30)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--add", "Owner"], "stack's own key"),
        (["--add", 'a"b'], "cannot name"),
        (["--revoke", "nobody"], "has no key"),
    ],
)
def test_bad_names_are_refused(team, run, options, words):
    done = run("key", team.name, *options)
    assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.optin
def test_a_certificate_of_ones_own(run, engine, base_image, stack_name, demo_settings, free_port, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=DNS:localhost -keyout k -out c"
    subprocess.run(make, shell=True, cwd=tmp_path, check=True)
    settings = [*demo_settings, f"port={free_port}", "context=512", "threads=1", "https_certificate=c"]
    settings += [f"addon_images.proxy={addon_images(engine, base_image)['proxy']}"]
    up = ["up", "cpu-demo", "--name", stack_name, *(f"--set={each}" for each in settings)]
    without_key = run(*up, cwd=tmp_path)
    assert (without_key.returncode, "cannot load certificate key" in without_key.stderr) == (1, True)
    run(*up, "--set=https_key=k", cwd=tmp_path, check=True)
    assert requests.get(f"https://localhost:{free_port}/health", verify=tmp_path / "c", timeout=30).ok


def test_connect_on_a_laptop_gives_settings_that_trust_the_stack(team, run):
    connect, env = ["connect", "curl", "--url", f"https://localhost:{team.port}"], {"QWENSTACK_API_KEY": team.owner}
    assert "--authority" in run(*connect, env=env).stderr
    script = run(*connect, env=env | {"SSL_CERT_FILE": str(team.authority)}, check=True).stdout
    script = re.sub(r'"max_tokens": \d+', '"max_tokens": 2', script)
    assert json.loads(subprocess.check_output(["sh", "-c", script], env=os.environ | env))["choices"]
