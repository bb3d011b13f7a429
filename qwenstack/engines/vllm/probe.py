# Passes while vLLM is idle or advances. Its /health alone says yes while its engine hangs.
import http.client, os, re, signal, subprocess, sys
from pathlib import Path

address, route, question = sys.argv[1:]
last_counters = Path("/tmp/qwenstack-counters")
idle_clients = Path("/tmp/qwenstack-idle-clients")
unanswered = Path("/tmp/qwenstack-unanswered")

def read(pattern: object) -> str:
    return subprocess.getoutput(f"cat {pattern} 2>/dev/null")

def ask(path: str, body: str = "") -> str:
    key = os.getenv("VLLM_API_KEY") or read("/run/qwenstack/key")
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    server = http.client.HTTPConnection(address)
    server.request("POST" if body else "GET", path, body or None, headers)
    reply = server.getresponse()
    if reply.status >= 500:
        sys.exit(f"{path} answers {reply.status}")
    return reply.read().decode()

signal.signal(signal.SIGALRM, lambda *_: sys.exit(124))
signal.alarm(7)
# A request that a hung engine never took shows in no counter, only as an open connection.
port = int(address.rpartition(":")[2])
clients = set(re.findall(rf":{port:04X} (\S+) 01 ", read("/proc/net/tcp*")))
ask("/health")
counters = "\n".join(re.findall(r"(?m)^vllm:.*", ask("/metrics")))
has_requests = re.search(r"requests_(running|waiting)\{.*\} [1-9]", counters)
has_work = has_requests or clients - set(read(idle_clients).split()) or unanswered.exists()
compiles = re.search(r"(?m)^(ninja|nvcc|cicc|ptxas|cc1plus)$", read("/proc/[0-9]*/comm"))
if has_work and counters and counters == read(last_counters) and not compiles:
    # The last resort, since even one token takes a block of the cache.
    unanswered.touch()
    ask(route, question)
    unanswered.unlink()
    idle_clients.write_text(" ".join(clients))
last_counters.write_text(counters)
