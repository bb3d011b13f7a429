# Passes while vLLM is idle or advances. Its /health alone says yes while the engine's own process hangs.
import http.client, json, os, pathlib, re, signal, subprocess, sys
address, model, seen, idle = sys.argv[1], sys.argv[2], pathlib.Path("/tmp/qwenstack-counters"), pathlib.Path("/tmp/qwenstack-idle-clients")
headers = {"Authorization": "Bearer " + os.getenv("VLLM_API_KEY", ""), "Content-Type": "application/json"}
def ask(path: str, body: object = None) -> str:
    (server := http.client.HTTPConnection(address)).request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
    return reply.read().decode() if (reply := server.getresponse()).status < 500 else sys.exit(f"{path}: {reply.status}")
signal.signal(signal.SIGALRM, lambda *_: sys.exit(124)); signal.alarm(7)
system = subprocess.getoutput(f"touch {seen} {idle}; cat /proc/net/tcp* /proc/[0-9]*/comm")
clients = set(re.findall(rf":{int(address.rpartition(':')[2]):04X} (\S+) 01 ", system))  # a request that was never taken shows only here
counters = "\n".join(re.findall(r"(?m)^vllm:.*", ask("/health") + ask("/metrics")))
waits = re.search(r"requests_(running|waiting)\{.*\} [1-9]", counters) or clients - set(idle.read_text().split()) or idle.read_text() == "?"
if waits and counters and counters == seen.read_text() and not re.search(r"(?m)^(ninja|nvcc|cicc|ptxas|cc1plus)$", system):
    idle.write_text("?")  # to be asked until it answers; a last resort, since even one token takes a block of the cache
    ask("/v1/completions", {"model": model, "prompt": "Hi", "max_tokens": 1})
    idle.write_text(" ".join(clients))
seen.write_text(counters)
