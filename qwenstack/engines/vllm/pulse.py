# Ends once vLLM is seen to be idle or to advance. Its /health says yes while the engine's own process hangs.
import contextlib
import http.client
import json
import os
import re
import sys
import threading
import time
from pathlib import Path

address, model, patience = sys.argv[1], sys.argv[2], float(sys.argv[3])
idlers = Path("/tmp/qwenstack-idle-clients")


def ask(path: str, body: object = None) -> str:
    headers = {"Authorization": "Bearer " + os.getenv("VLLM_API_KEY", ""), "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection(address)) as server:
        server.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = server.getresponse()
        if response.status == 503:
            sys.exit("The engine is dead.")
        return response.read().decode()


def read(pattern: str) -> str:
    text = ""
    for path in Path("/").glob(pattern):
        with contextlib.suppress(OSError):
            text += path.read_text(errors="replace")
    return text


def clients() -> "set[str]":
    return set(re.findall(rf":{int(address.rpartition(':')[2]):04X} (\S+) 01 ", read("proc/net/tcp*")))


def counters() -> "list[str]":
    return re.findall(r"(?m)^vllm:.*", ask("/metrics"))


ask("/health")
# A request that a hung engine never took shows in no counter, only as an open connection.
waiting, first, began = clients() - set(read(str(idlers)[1:]).split()), counters(), time.monotonic()
has_work = re.search(r"num_requests_(running|waiting)\{.*\} [1-9]", "\n".join(first))
# The last resort, since even one token takes a block of the cache.
probe = threading.Thread(target=ask, args=("/v1/completions", {"model": model, "prompt": "Hi", "max_tokens": 1}))
probe.daemon = True
while first and (has_work or waiting & clients()) and counters() == first:
    if re.search(r"(?m)^(ninja|nvcc|cicc|ptxas|cc1plus)$", read("proc/[0-9]*/comm")):
        break  # a kernel is being compiled on first use
    if not probe.ident and time.monotonic() - began > patience:
        probe.start()
    elif probe.ident and not probe.is_alive():
        break
    time.sleep(1)
if probe.ident:
    with contextlib.suppress(OSError):
        idlers.write_text(" ".join(waiting))
