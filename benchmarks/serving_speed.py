"""The speed at which two builds of llama-server stream a chat, which llama-bench does not cover. They take turns.

    python benchmarks/serving_speed.py ONE_FOLDER OTHER_FOLDER MODEL.gguf

The smaller the model, the more the server's own work on each token shows.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROUNDS = 8
TOKENS = 500


@contextmanager
def serving(folder: Path, model: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [folder / "llama-server", "-m", model, "-c", "2048", "--host", "127.0.0.1", "--port", str(port)]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not is_healthy(url):
                if server.poll() is not None:
                    raise SystemExit(Path(log.name).read_text(errors="replace")[-4000:])
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


def is_healthy(url: str) -> bool:
    try:
        urllib.request.urlopen(f"{url}/health").close()
    except OSError:
        return False
    return True


def streamed_tokens_a_second(url: str) -> float:
    """By the client's clock, from the request to the stream's end."""
    body = {"messages": [{"role": "user", "content": "Tell a long story."}], "stream": True, "temperature": 0}
    body |= {"max_tokens": TOKENS, "ignore_eos": True}
    began = time.perf_counter()
    with urllib.request.urlopen(f"{url}/v1/chat/completions", json.dumps(body).encode()) as stream:
        events = [line for line in stream if line.startswith(b"data: {")]
    seconds = time.perf_counter() - began
    if len(events) < TOKENS / 2:
        raise SystemExit(f"{TOKENS} tokens came in {len(events)} events, too few to time streaming: {events[-1:]}")
    return TOKENS / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=2)
    parser.add_argument("model", type=Path)
    options = parser.parse_args()
    speeds = defaultdict(list)
    with ExitStack() as servers:
        urls = {folder: servers.enter_context(serving(folder, options.model)) for folder in options.folders}
        for url in urls.values():
            streamed_tokens_a_second(url)  # warms up
        for folder in [*urls, *reversed(urls)] * ROUNDS:
            speeds[folder].append(streamed_tokens_a_second(urls[folder]))
    for folder, s in speeds.items():
        print(f"{folder}: tok/s, median and range: {statistics.median(s):.1f} ({min(s):.1f} to {max(s):.1f})")


if __name__ == "__main__":
    main()
