"""A catalog of one small model, and a web server for it."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.hub.stand_in_hub import REPOSITORY
from tests.rig.need import program

FILE = "tiny-Q8_0.gguf"
INDEX = "version: 1\nname: acme\n"
RECIPE = f"extends: cpu-demo\nmodel: {REPOSITORY}\nmodel_file: {FILE}\nthreads: 1\n"
# The shape is that of the rig's model. The scores are made up, so that it wins.
MODEL = f"""\
version: 1
title: Tiny-135M
licence: apache-2.0
family: default
scores:
  coding: {{value: 99, benchmark: Terminal-Bench 2.1, source: a test, date: 2026-01-01}}
  chat: {{value: 99, benchmark: Intelligence Index, source: a test, date: 2026-01-01}}
config:
  model_type: llama
  num_hidden_layers: 30
  hidden_size: 576
  num_attention_heads: 9
  num_key_value_heads: 3
  intermediate_size: 1536
  tie_word_embeddings: true
  vocab_size: 49152
  max_position_embeddings: 8192
gguf:
  {REPOSITORY}:
    files:
      {FILE}: {{bytes: 144800000}}
picks:
  - {{recipe: tiny-cpu, hosts: cpu, repositories: [{REPOSITORY}]}}
"""
FILES = {"catalog.yml": INDEX, "models/tiny.yml": MODEL, "recipes/tiny-cpu.yml": RECIPE}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def commit(folder):
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "all"]):
        subprocess.run([*git, *step], cwd=folder, check=True, capture_output=True)
    return folder.as_uri()


@contextmanager
def on_the_web(folder, asked=None):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            if asked is not None and self.path not in asked:
                asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
