"""The tutorial's own commands, from `init` on, with the demo model for a Spark's and a local sshd for the network."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from qwenstack.stack.boot.unit_files import UnitFile
from scripts.generate import ROOT
from tests.rig.addons import addon_images
from tests.stack.boot.test_service import _systemd, run_as_systemd_would  # noqa: F401
from tests.stack.test_remote import through_ssh  # noqa: F401
from tests.stack.test_secrets import chat_status


def section(number):
    """Its code blocks, as (language, text)."""
    text = (ROOT / "docs/tutorial.md").read_text().split("\n## ")[number]
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_from_nothing_to_a_keyed_endpoint_that_boots_and_that_a_laptop_uses(
    demo,
    engine,
    base_image,
    through_ssh,  # noqa: F811
    tmp_path,
    xdg_home,
):
    recipe = tmp_path / "qwenstack.yml"
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def follow(number, **env):
        said = ""
        for language, text in section(number):
            text = text.replace("ssh://me@spark.local", through_ssh["DOCKER_HOST"]).replace("spark", demo.name)
            if language == "yaml":
                recipe.write_text(recipe.read_text() + text)
                continue
            script = re.sub(r"^\$ ((sudo|mkdir) .*)?", "", text, flags=re.MULTILINE)
            # Another test's stack may be running, and so small a model fails the harder checks.
            script = re.sub(
                r"^qwenstack (chat|check|bench|stop|restart|down|service \w+)",
                rf"\g<0> {demo.name}",
                script,
                flags=re.MULTILINE,
            )
            script = script.replace(f"check {demo.name} --quick", f"check {demo.name} --only stream")
            script = script.replace("--quick", "--quick --prompt 64 --generate 4 --concurrency 1 --no-warm")
            done = subprocess.run(
                ["bash", "-eo", "pipefail", "-c", script],
                cwd=tmp_path / "far-home" if env else tmp_path,
                env=os.environ | {"PATH": path} | env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, (script, done.stdout, done.stderr)
            said += done.stdout
        return said

    follow(2)
    rig = dict(setting.split("=", 1) for setting in demo.settings)
    rig |= {
        "extends": "cpu-demo",
        "name": demo.name,
        "addon_images": {"proxy": addon_images(engine, base_image)["proxy"]},
    }
    recipe.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in rig.items()))
    follow(3)
    follow(4)
    said = follow(5)
    key, urls = demo.run("key", demo.name).stdout.strip(), demo.status()["urls"]
    assert "bind: 127.0.0.1 -> 0.0.0.0" in said and len(urls) > 1 and all(said.count(url) >= 2 for url in urls)
    assert {(chat_status(url, "wrong"), chat_status(url, key)) for url in urls} == {(401, 200)}

    follow(6)
    for container in demo.containers():
        container.remove(force=True)
    booted = run_as_systemd_would(UnitFile(demo.name, system=False).path.read_text(), "ExecStart")
    assert (booted.returncode, chat_status(demo.url, "wrong"), chat_status(demo.url, key)) == (0, 401, 200)

    laptop = {f"XDG_{kind.upper()}_HOME": str(tmp_path / "laptop" / kind) for kind in ("state", "config")}
    assert '"choices"' in follow(7, **laptop)
    settings = (tmp_path / "laptop/config/opencode/opencode.json").read_text()
    assert f":{demo.port}/v1" in settings and key not in settings
    assert Path(re.search(r"{file:(.*?)}", settings)[1]).read_text() == key

    follow(8)
    assert demo.containers() == []
    assert demo.run("key", demo.name).stdout.strip() == key
