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
from selenium.webdriver.support.ui import WebDriverWait

from qwenstack.compose.addons.webui import ADMINISTRATOR, PASSWORD_FILE
from tests.rig.addons import addon_images
from tests.rig.browser import chromium
from tests.rig.encoders import small_encoder
from tests.rig.ports import unused_port
from tests.rig.webui import webui_image

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1200, func_only=True)]

PATIENCE = 300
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


@pytest.fixture
def recipe(engine, base_image, llama_image, small_model, stack_name, free_port, tmp_path, monkeypatch):
    monkeypatch.setenv("QWENSTACK_WEBUI_PORT", str(unused_port()))
    # Names outside the stack do not resolve for the web UI, so it can download no model of its own.
    (tmp_path / "closed.yml").write_text("services: {webui: {dns: [127.0.0.1]}}")
    images = {"webui": webui_image(), "proxy": addon_images(engine, base_image)["proxy"]}
    data = {"extends": "cpu-demo", "image": llama_image, "model": str(small_model), "port": free_port, "threads": 1}
    data["addon_images"] = images | dict.fromkeys(["embeddings", "rerank"], llama_image)
    data["addon_models"] = {"embeddings": str(small_encoder("embed")), "rerank": str(small_encoder("rerank"))}
    # The small model would go on for minutes.
    data |= {"compose_override": "./closed.yml", "flags": {"predict": 48}}
    (file := tmp_path / f"{stack_name}.yml").write_text(json.dumps(data))
    return file


def running(engine, name, port):
    def read(service, path):
        return engine.containers.get(f"qwenstack-{name}-{service}-1").exec_run(["cat", path]).output.decode().strip()

    def is_up(_):
        return requests.get(f"{page}/health", timeout=PATIENCE).ok

    page = f"http://127.0.0.1:{os.environ['QWENSTACK_WEBUI_PORT']}"
    WebDriverWait(None, PATIENCE, ignored_exceptions=[requests.ConnectionError]).until(is_up)
    return SimpleNamespace(page=page, url=f"http://127.0.0.1:{port}/v1", password=read("webui", PASSWORD_FILE))


def post(stack, key, route, **body):
    answer = requests.post(f"{stack.url}/{route}", json=body, headers={"Authorization": f"Bearer {key}"}, timeout=120)
    assert answer.ok, answer.text
    return answer.json()


def ask_in_a_browser(stack, folder):
    """Logs in, uploads the document and asks. Gives the answer's message as the web UI keeps it."""
    document = folder / "handbook.md"
    document.write_text("".join(f"# {number}\n{text}\n\n" for number, text in enumerate(DOCUMENT)), "utf-8")
    with chromium() as browser:
        wait = WebDriverWait(browser, PATIENCE)

        def shown(selector, by=By.CSS_SELECTOR):
            return wait.until(lambda _: next(filter(lambda e: e.is_displayed(), browser.find_elements(by, selector)), 0))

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
            browser.get(stack.page)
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
