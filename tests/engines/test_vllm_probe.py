"""vLLM's probe for a hang, against a server that does as each test says. tests/vllm has the real engine."""

import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from qwenstack import load_recipe
from qwenstack.compose.health import hang_probe
from qwenstack.engines import engine_for


@pytest.fixture
def vllm(tmp_path):
    state = SimpleNamespace(running=0, tokens=0, hangs=False, health=200, asked=0, programs=tmp_path / "comm")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(state.health)
            self.end_headers()
            if self.path == "/metrics":
                self.wfile.write(f"vllm:num_requests_running{{}} {state.running}\nvllm:t {state.tokens}".encode())

        def do_POST(self):
            state.asked += 1
            self.rfile.read(None if state.hangs else int(self.headers["Content-Length"]))
            if not state.hangs:
                self.do_GET()

    recipe = load_recipe("datacenter-80gb")
    probe = hang_probe(recipe, engine_for(recipe).launch(recipe))
    (script,) = probe.files.values()
    script = script.replace("/tmp/", f"{tmp_path}/").replace("/proc/[0-9]*", str(tmp_path))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.address, where = server.server_address, f"127.0.0.1:{server.server_port}"
        state.probe = lambda: subprocess.run([sys.executable, "-c", script, where, *probe.command[-2:]]).returncode
        yield state
        server.shutdown()


def test_idling_progress_and_compiling_pass_and_cost_no_request(vllm):
    assert (vllm.probe(), vllm.probe()) == (0, 0)
    vllm.running, vllm.hangs = 1, True
    for vllm.tokens in (1, 2):
        assert vllm.probe() == 0
    vllm.programs.write_text("nvcc\n")
    assert (vllm.probe(), vllm.asked) == (0, 0)


def test_a_client_that_only_holds_a_connection_costs_one_request(vllm):
    with socket.create_connection(vllm.address):
        assert ([vllm.probe() for _ in range(4)], vllm.asked) == ([0] * 4, 1)


def test_a_request_that_was_never_taken_is_a_stall_until_the_engine_answers(vllm):
    vllm.hangs = True
    with socket.create_connection(vllm.address):
        assert (vllm.probe(), vllm.probe()) == (0, 124)
    vllm.hangs = False
    assert (vllm.probe(), vllm.asked) == (0, 2)


def test_a_dead_engine_fails(vllm):
    vllm.health = 503
    assert vllm.probe() == 1
