"""The script that starts Open WebUI, beside a database in the form of that program's."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from qwenstack import load_recipe
from qwenstack.compose.addons import webui


def test_a_new_key_reaches_the_saved_settings_and_the_rest_stays(tmp_path):
    (sidecar,) = webui.sidecars(load_recipe("cpu-demo", ["addons=webui"]), "engine:8080")
    (script,) = sidecar.files.values()
    (tmp_path / "start.sh").write_text('echo "$WEBUI_ADMIN_PASSWORD" >given')

    def start(key):
        env = os.environ | {name: str(value) for name, value in sidecar.settings["environment"].items()}
        command = [sys.executable, "-c", script.replace("/app/backend/data", str(tmp_path))]
        said = subprocess.check_output(command, cwd=tmp_path, env=env | {"OPENAI_API_KEY": key}, text=True)
        password = (tmp_path / "given").read_text().strip()
        assert len(password) > 20 and password not in said
        return password

    first = start("old")
    with closing(sqlite3.connect(tmp_path / "webui.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE config (key, value)")
        database.execute("INSERT INTO config VALUES ('openai.api_keys', ?)", [json.dumps(["old", "the admin's older"])])
        assert start("new") == first
        assert json.loads(database.execute("SELECT value FROM config").fetchone()[0]) == ["new", "the admin's older"]
