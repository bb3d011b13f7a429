"""A late system message reaches the prompt of real llama.cpp."""

import shutil
import subprocess

import requests

from tests.agents.templates import DROPS_LATE_SYSTEM

ROLES = ["system", "system", "user", "assistant", "system", "user"]


def prompt(demo, **more):
    key = demo.run("key", demo.name).stdout.strip()
    body = {"messages": [{"role": role, "content": f"Text {number}."} for number, role in enumerate(ROLES)]} | more
    answer = requests.post(f"{demo.url}/apply-template", json=body, headers={"Authorization": f"Bearer {key}"})
    return answer.json()["prompt"]


def test_up_repairs_a_template_that_drops_it(demo, tmp_path):
    (template := tmp_path / "lossy.jinja").write_text(DROPS_LATE_SYSTEM)
    assert "chat template" not in demo.started(f"chat_template={template}").stderr
    assert "<|im_start|>user\nText 4." in prompt(demo)
    assert "already runs" in demo.up(f"chat_template={template}", options=["--dry-run"]).stdout


def test_a_plain_compose_file_for_qwen_keeps_it_and_has_the_recipes_effort(demo, small_model, tmp_path):
    model = shutil.copy(small_model, tmp_path / "Qwen3.8-stand-in.gguf")
    settings = demo.arguments(f"model={model}", "effort=low", "thinking=true", "health.interval=1")
    demo.run("render", *settings, "-o", file := tmp_path / "compose.yml", check=True)
    subprocess.run(["docker", "compose", "-f", file, "up", "--wait"], check=True, capture_output=True)
    assert "<|im_start|>user\nText 4." in prompt(demo) and "effort is set to low" in prompt(demo)
    assert "effort is set" not in prompt(demo, chat_template_kwargs={"reasoning_effort": "medium"})
