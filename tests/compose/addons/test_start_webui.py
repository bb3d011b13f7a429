"""The script that starts Open WebUI, beside a database in the form of that program's."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from qwenstack import load_recipe
from qwenstack.compose.addons import webui
from qwenstack.compose.document import Noted

UNTOUCHED = {
    "rag.embedding_engine": "",
    "rag.embedding_model": "sentence-transformers/all-MiniLM-L6-v2",
    "rag.reranking_engine": "",
    "rag.enable_hybrid_search": False,
    "rag.embedding_concurrent_requests": 0,
}


def sidecar_of(*settings, recipe="cpu-demo"):
    (sidecar,) = webui.sidecars(load_recipe(recipe, ["addons=webui", *settings]), "engine:8080")
    variables = sidecar.settings["environment"].items()
    return sidecar, {name: value.value if isinstance(value, Noted) else value for name, value in variables}


def start(folder, *settings, key="key"):
    sidecar, env = sidecar_of(*settings)
    (script,) = sidecar.files.values()
    (folder / "start.sh").write_text('echo "$WEBUI_ADMIN_PASSWORD" >given')
    command = [sys.executable, "-c", script.replace("/app/backend/data", str(folder))]
    said = subprocess.check_output(command, cwd=folder, env=os.environ | env | {"OPENAI_API_KEY": key}, text=True)
    password = (folder / "given").read_text().strip()
    assert len(password) > 20 and password not in said
    return password


def save(folder, values):
    with closing(sqlite3.connect(folder / "webui.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE config (key TEXT, value JSON)")
        database.executemany("INSERT INTO config VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])


def saved(folder):
    with closing(sqlite3.connect(folder / "webui.db")) as database:
        return {key: json.loads(str(value)) for key, value in database.execute("SELECT * FROM config")}


def test_a_new_key_reaches_the_saved_settings_and_the_rest_stays(tmp_path):
    first = start(tmp_path, key="old")
    save(tmp_path, UNTOUCHED | {"openai.api_keys": ["old", "the admin's older"]})
    assert start(tmp_path, key="new") == first
    assert saved(tmp_path) == UNTOUCHED | {"openai.api_keys": ["new", "the admin's older"]}


@pytest.mark.parametrize("own", [{}, {"rag.embedding_engine": "", "rag.embedding_model": "the admin's"}])
def test_encoders_that_come_later_replace_all_but_the_administrators_choice(tmp_path, own):
    start(tmp_path)
    save(tmp_path, UNTOUCHED | own)
    start(tmp_path, "addons=webui,embeddings,rerank")
    assert saved(tmp_path) == own


def test_passages_and_questions_suit_the_embedder():
    qwen, other = (sidecar_of("addons=webui,embeddings", *more)[1] for more in ([], ["addon_models.embeddings=a/b"]))
    assert qwen["RAG_EMBEDDING_QUERY_PREFIX"].endswith("the query\nQuery:") and "CHUNK_SIZE" not in qwen
    assert "RAG_EMBEDDING_QUERY_PREFIX" not in other and int(other["CHUNK_SIZE"]) < 512


@pytest.mark.parametrize("recipe", ["desktop-16gb", "gb10-awq"])
@pytest.mark.parametrize("sees", [True, False])
def test_it_is_told_whether_the_model_takes_images(recipe, sees):
    metadata = sidecar_of(f"vision={sees}", recipe=recipe)[1]["DEFAULT_MODEL_METADATA"]
    assert json.loads(metadata) == {"capabilities": {"vision": sees}}
