"""A planted token and key show up in no file, log, message or process list."""

import os
import subprocess
import threading
import urllib.error
import urllib.request

SECRETS = {"HF_TOKEN": "planted-" + "hub-token-71c9", "QWENSTACK_API_KEY": "planted-" + "api-key-40be"}


def chat_status(url, key):
    body = b'{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}'
    request = urllib.request.Request(f"{url}/v1/chat/completions", body, {"Authorization": f"Bearer {key}"})
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
    except urllib.error.HTTPError as error:
        return error.code


def test_secrets_reach_the_engine_and_nothing_else(demo, run, xdg_home, tmp_path):
    seen, done = set(), threading.Event()

    def watch_processes():
        while not done.wait(0.05):
            seen.update(subprocess.run(["ps", "axww", "-o", "args"], capture_output=True).stdout.splitlines())

    watcher = threading.Thread(target=watch_processes)
    watcher.start()
    try:
        leaky = ["pass_env=HF_TOKEN", "env.BEFORE=echo leaked $HF_TOKEN $LLAMA_API_KEY"]
        results = [demo.started(*leaky, env=SECRETS)]
        assert [chat_status(demo.url, key) for key in ("wrong", SECRETS["QWENSTACK_API_KEY"])] == [401, 200]
        for line in (
            f"status {demo.name} --json",
            f"logs {demo.name}",
            f"diagnose {demo.name}",
            f"connect curl {demo.name}",
            f"bench {demo.name} --prompt 64 --depth 0 --concurrency 1 --generate 4 --repeats 1 --no-warm",
            "report --json",
            "doctor --json",
            "render gb10-fp8 --with webui,monitoring,proxy",
            "render gb10-fp8 --format kubernetes",
            "show cpu-demo --json",
        ):
            results.append(run(*line.split(), env=SECRETS, cwd=tmp_path))
            assert results[-1].returncode in {0, 1} and results[-1].stdout, results[-1].stderr
        results.append(run("logs", demo.name))  # from a shell that knows neither
        results.append(demo.up(leaky[0], leaky[1] + "; exit 1", env=SECRETS))
    finally:
        done.set()
        watcher.join()
    assert "leaked [hidden] [hidden]" in results[-1].stderr
    texts = [result.stdout + result.stderr for result in results] + [line.decode(errors="replace") for line in seen]
    texts += [
        path.read_text(errors="replace") for top in (xdg_home, tmp_path) for path in top.rglob("*") if path.is_file()
    ]
    assert any("compose" in text and " up " in text for text in texts)
    assert [text for text in texts for secret in SECRETS.values() if secret in text] == []


def test_authentication_goes_off_only_when_asked(demo, run):
    demo.started(env=SECRETS)
    assert "QWENSTACK_API_KEY" not in os.environ
    for env in ({"QWENSTACK_API_KEY": ""}, {"QWENSTACK_API_KEY": " "}, {"QWENSTACK_API_KEY": ","}):
        result = demo.up(env=env)
        assert (result.returncode, "QWENSTACK_API_KEY" in result.stderr) == (2, True)
    demo.started("context=512")
    run("restart", demo.name, check=True)
    assert chat_status(demo.url, "wrong") == 401
    demo.started("require_api_key=false")
    assert chat_status(demo.url, "wrong") == 200
