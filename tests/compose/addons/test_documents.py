"""Real Open WebUI in a real browser searches an uploaded document with the stack's embedder and reranker."""

import json
import os
import re
import subprocess
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.expected_conditions import visibility_of_any_elements_located
from selenium.webdriver.support.ui import WebDriverWait

from qwenstack.compose.addons.webui import ADMINISTRATOR, PASSWORD_FILE
from tests.rig.addons import addon_images
from tests.rig.browser import chromium, visit
from tests.rig.encoders import small_encoder
from tests.rig.ports import unused_port
from tests.rig.webui import webui_image

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1200, func_only=True)]

PATIENCE = 300
KEY = "a-key-for-documents"
QUESTION = "How much does parking cost?"
ANSWER = "Drivers pay a fee of 14 euros per day to leave a car in the garage."
DECOY = "Parking is crowded on Mondays."
# These have the question's words, so a search by words finds them.
OTHERS = [
    f"How much {thing} does the {team} team use? Its manager keeps count."
    for thing, team in product(
        ["paper", "coffee", "ink", "tape", "soap", "chalk", "glue", "tea"],
        ["legal", "design", "support", "research", "training", "security", "editorial", "testing"],
    )
]
# One token for each character, which is the most that a passage can take.
DENSE = "大山日月水木" * 400
DOCUMENT = [*OTHERS[:20], DECOY, *OTHERS[20:45], ANSWER, *OTHERS[45:], DENSE]
OVERRIDE = """
services:
  webui:
    dns: [127.0.0.1]  # only the stack's own names resolve, so it can download no model
    environment:
      # The question is searched as it is typed. The small model would reword it at random, and for tools it would
      # get the file's random id added.
      ENABLE_RETRIEVAL_QUERY_GENERATION: "false"
      DEFAULT_MODEL_PARAMS: '{"function_calling": "legacy"}'
"""


@pytest.fixture
def recipe(engine, base_image, llama_image, small_model, stack_name, free_port, tmp_path, monkeypatch):
    monkeypatch.setenv("QWENSTACK_API_KEY", KEY)
    monkeypatch.setenv("QWENSTACK_WEBUI_PORT", str(unused_port()))
    (tmp_path / "override.yml").write_text(OVERRIDE)
    images = {"webui": webui_image(), "proxy": addon_images(engine, base_image)["proxy"]}
    data = {"extends": "cpu-demo", "image": llama_image, "model": str(small_model), "port": free_port, "threads": 1}
    data["addon_images"] = images | dict.fromkeys(["embeddings", "rerank"], llama_image)
    data["addon_models"] = {"embeddings": str(small_encoder("embed")), "rerank": str(small_encoder("rerank"))}
    # The small model would go on for minutes.
    data |= {"compose_override": "./override.yml", "flags": {"predict": 48}}
    (file := tmp_path / f"{stack_name}.yml").write_text(json.dumps(data))
    return file


def running(engine, name, port):
    """The stack, once its web UI answers."""

    def read(path):
        return engine.containers.get(f"qwenstack-{name}-webui-1").exec_run(["cat", path]).output.decode().strip()

    def is_up(_):
        return requests.get(f"{page}/health", timeout=PATIENCE).ok

    page = f"http://127.0.0.1:{os.environ['QWENSTACK_WEBUI_PORT']}"
    WebDriverWait(None, PATIENCE, ignored_exceptions=[requests.ConnectionError]).until(is_up)
    return SimpleNamespace(page=page, url=f"http://127.0.0.1:{port}/v1", password=read(PASSWORD_FILE))


def post(stack, route, **body):
    headers = {"Authorization": f"Bearer {KEY}"}
    answer = requests.post(f"{stack.url}/{route}", json=body, headers=headers, timeout=PATIENCE)
    assert answer.ok, answer.text
    return answer.json()


def ask_in_a_browser(stack, folder):
    """Logs in, uploads the document and asks. Gives the answer's message as the web UI keeps it."""
    document = folder / "handbook.md"
    document.write_text("".join(f"# {number}\n{text}\n\n" for number, text in enumerate(DOCUMENT)), "utf-8")
    with chromium() as browser:
        wait = WebDriverWait(browser, PATIENCE)

        def shown(selector, by=By.CSS_SELECTOR):
            return wait.until(visibility_of_any_elements_located((by, selector)))[0]

        def fetched(path):
            headers = {"Authorization": f"Bearer {browser.execute_script('return localStorage.token')}"}
            return requests.get(f"{stack.page}/api/v1/{path}", headers=headers, timeout=PATIENCE).json()

        def finished_upload(_):
            uploads = (file["data"] for file in fetched("files/")["items"])
            return next((upload for upload in uploads if upload.get("status") in ("completed", "failed")), None)

        def finished_answer(_):
            chat = re.search(r"/c/([\w-]+)", browser.current_url)
            messages = fetched(f"chats/{chat[1]}")["chat"]["history"]["messages"].values() if chat else []
            return next((message for message in messages if message.get("done") or message.get("error")), None)

        try:
            visit(browser, stack.page, "#email", PATIENCE)
            shown("#email").send_keys(ADMINISTRATOR)
            shown("input[type=password]").send_keys(stack.password, Keys.ENTER)
            shown("//button[contains(., 'Okay, Let')]", By.XPATH).click()  # the release notes
            browser.find_element(By.CSS_SELECTOR, "input[type=file][multiple]").send_keys(str(document))
            upload = wait.until(finished_upload)
            assert upload["status"] == "completed", upload.get("error")
            shown("#chat-input").send_keys(QUESTION)
            shown("#send-message-button").click()
            message = wait.until(finished_answer)
            assert not message.get("error"), message["error"]
            shown("button[aria-label*='source' i]").click()
            shown("//button[contains(@aria-label, 'handbook.md')]", By.XPATH).click()
            shown(f"//*[contains(text(), '{ANSWER}')]", By.XPATH)
            return message
        finally:
            browser.save_screenshot(folder / "page.png")


def assert_found_by_both(stack, message):
    (source,) = message["sources"]
    shown = source["document"]
    decoy, answer = (next(text for text in shown if text.endswith(passage)) for passage in (DECOY, ANSWER))
    print(dict(zip(shown, source["distances"], strict=True)), message["content"])
    # The search by words cannot have found the answer, which shares none with the question.
    assert not set(re.findall(r"\w+", QUESTION.lower())) & set(re.findall(r"\w+", answer.lower()))
    # The embedder alone would put the decoy first.
    embedded = post(stack, "embeddings", input=[QUESTION, decoy, answer])["data"]
    question, *vectors = (each["embedding"] for each in embedded)
    assert np.dot(question, vectors[0]) > np.dot(question, vectors[1])
    assert shown[0] == answer
    ranked = post(stack, "rerank", query=QUESTION, documents=shown)["results"]
    scores = [each["relevance_score"] for each in sorted(ranked, key=lambda each: each["index"])]
    assert source["distances"] == pytest.approx(scores, abs=0.01)
    said = post(stack, "chat/completions", messages=[{"role": "user", "content": "Hello"}], max_tokens=4)
    assert message["content"] and said["choices"][0]["message"]["content"]


def test_under_up_with_encoders_that_join_a_web_ui(run, engine, recipe, stack_name, free_port, tmp_path):
    for addons in ("webui", "embeddings,rerank,webui"):
        started = run("up", recipe, "--with", addons, timeout=2 * PATIENCE)
        assert started.returncode == 0, started.stderr
        stack = running(engine, stack_name, free_port)
    assert_found_by_both(stack, ask_in_a_browser(stack, tmp_path))


def test_under_plain_compose(run, engine, recipe, stack_name, free_port, tmp_path):
    run("render", recipe, "--with", "embeddings,rerank,webui", "-o", tmp_path / "compose.yml", check=True)
    compose = ["docker", "compose", "-f", "compose.yml", "-f", "override.yml", "up", "--detach"]
    subprocess.run(compose, cwd=tmp_path, check=True)
    stack = running(engine, stack_name, free_port)
    assert_found_by_both(stack, ask_in_a_browser(stack, tmp_path))
