"""What the proxy add-on costs: the wait for the first token, and the total speed of 32 streams, with and without it.

The engine is a script that answers at once and then at a fixed pace, since a real one varies by more than the proxy
adds. Both ways lead through a port that Docker publishes, and they take turns. The proxy serves HTTPS.
"""

import argparse
import http.client
import json
import secrets
import ssl
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from qwenstack import load_recipe
from qwenstack.compose.document import to_yaml
from qwenstack.compose.names import PROXY_DATA
from qwenstack.compose.render import compose_data

DIRECT, PROXIED = 18471, 18472
REQUESTS, ROUNDS, STREAMS, TOKENS, PACE = 200, 3, 32, 500, 100
ENGINE = f"""
import http.server, time
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    def log_message(self, *_): pass
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n")
        event = b'data: {{"choices":[{{"delta":{{"content":"word"}}}}],"padding":"%s"}}\\n\\n' % (b"x" * 150)
        began = time.monotonic()
        for token in range(int(self.headers["Tokens"])):
            time.sleep(max(0, began + token / {PACE} - time.monotonic()))
            self.wfile.write(b"%x\\r\\n%s\\r\\n" % (len(event), event))
        self.wfile.write(b"0\\r\\n\\r\\n")
http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
"""


def stream(connection: http.client.HTTPConnection, key: str, prompt_bytes: int, tokens: int) -> float:
    """The seconds until the first token."""
    body = json.dumps({"stream": True, "messages": [{"role": "user", "content": "word " * (prompt_bytes // 5)}]})
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {key}", "Tokens": str(tokens)})
    response = connection.getresponse()
    first = response.readline()
    waited = time.perf_counter() - began
    if (first + response.read()).count(b"data: ") != tokens:
        raise RuntimeError(f"the answer is not whole: HTTP {response.status}")
    return waited


def measure(key: str, trust: ssl.SSLContext, busy_ms: Callable[[], float]) -> None:
    ways = {
        "direct": lambda: http.client.HTTPConnection("127.0.0.1", DIRECT),
        "proxy": lambda: http.client.HTTPSConnection("127.0.0.1", PROXIED, context=trust),
    }
    kept = {name: connect() for name, connect in ways.items()}
    for title, size, is_new in [
        ("1 KB", 1000, False),
        ("1 KB, new connection", 1000, True),
        ("400 KB", 400_000, False),
    ]:
        waits: dict[str, list[float]] = {name: [] for name in ways}
        before = busy_ms()
        for _ in range(REQUESTS):
            for name, connect in ways.items():
                waits[name].append(1000 * stream(connect() if is_new else kept[name], key, size, 1))
        direct, proxy = median(waits["direct"]), median(waits["proxy"])
        print(f"first token, {title}: {direct:.1f} ms direct, {proxy:.1f} ms by the proxy, {proxy - direct:.1f} added")
        print(f"  processor time of nginx: {(busy_ms() - before) / REQUESTS:.2f} ms a request")
    speeds: dict[str, list[float]] = {name: [] for name in ways}
    before = busy_ms()
    for _ in range(ROUNDS):
        for name, connect in ways.items():
            began = time.perf_counter()
            with ThreadPoolExecutor(STREAMS) as pool:
                list(pool.map(lambda each: stream(each, key, 1000, TOKENS), [connect() for _ in range(STREAMS)]))
            speeds[name].append(STREAMS * TOKENS / (time.perf_counter() - began))
    direct, proxy = median(speeds["direct"]), median(speeds["proxy"])
    print(f"{STREAMS} streams: {direct:.0f} tokens/s direct, {proxy:.0f} by the proxy, {proxy / direct:.3f} times")
    print(f"  processor time of nginx: {(busy_ms() - before) / (ROUNDS * STREAMS * TOKENS):.3f} ms a token")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proxy-image", help="another nginx with its JavaScript module")
    parser.add_argument("--python-image", default="python:3.12-slim", help="any image with python3")
    options = parser.parse_args()
    settings = ["https=true", "require_api_key=true", f"port={PROXIED}"]
    settings += [f"addon_images.proxy={options.proxy_image}"] if options.proxy_image else []
    data, key = compose_data(load_recipe("datacenter-80gb", settings, name="gateway-benchmark")), secrets.token_hex(24)
    data["services"]["proxy"]["environment"]["API_KEY"] = key
    data["services"]["engine"] = {
        "image": options.python_image,
        "entrypoint": ["python3", "-c", ENGINE],
        "ports": [f"127.0.0.1:{DIRECT}:8000"],
        "init": True,
    }

    def compose(*words: str) -> str:
        command = ["docker", "compose", "--progress=quiet", "-f", "-", *words]
        return subprocess.run(command, input=to_yaml(data, []), text=True, stdout=subprocess.PIPE, check=True).stdout

    def busy_ms() -> float:
        listed = compose(
            "exec", "-T", "proxy", "sh", "-c", "cat /proc/$(cut -d' ' -f1 /proc/1/task/1/children)/schedstat"
        )
        return int(listed.split()[0]) / 1e6

    try:
        compose("up", "--detach")
        time.sleep(5)
        authority = compose("exec", "-T", "proxy", "cat", f"{PROXY_DATA}/authority.pem")
        measure(key, ssl.create_default_context(cadata=authority), busy_ms)
    finally:
        compose("down", "--volumes")


if __name__ == "__main__":
    main()
