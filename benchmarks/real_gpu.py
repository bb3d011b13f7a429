"""The part of the proof that needs a GPU but no Docker: the host probe, desktop-16gb's engine arguments, the test
for a fall back to the CPU, `fit` against nvidia-smi, `check` and `bench`, all against a CUDA llama-server.

    python benchmarks/real_gpu.py LLAMA_SERVER MODEL.gguf [KEY=VALUE ...]

With Docker, use `qwenstack prove` instead. The GPU must be otherwise idle.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from qwenstack import load_recipe
from qwenstack.engines import engine_for
from qwenstack.engines.llamacpp import ENGINE
from qwenstack.engines.plan import plan
from qwenstack.host.probe import gpu_memory_in_use, probe_host
from qwenstack.hub.lookup import Models
from qwenstack.runtime.answers import confirm_answers, is_ready
from qwenstack.runtime.endpoint import Endpoint

MIB = 1 << 20


def qwenstack(*arguments: str) -> None:
    print("\n$ qwenstack", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "qwenstack", *arguments])


def devices(server: str, **env: str) -> str:
    return subprocess.run([server, "--list-devices"], capture_output=True, text=True, env=os.environ | env).stdout


def main(server: str, model: str, *settings: str) -> None:
    host = probe_host()
    print("host:", host.describe())
    recipe = load_recipe("desktop-16gb", [f"model={model}", *settings])
    launch = engine_for(recipe).launch(recipe)
    outside = {mount.target: mount.source for mount in launch.mounts} | {"0.0.0.0": "127.0.0.1"}
    argv = [outside.get(word, word) for word in launch.argv]
    print("llama-server", *argv, flush=True)
    endpoint = Endpoint(f"http://127.0.0.1:{launch.port}", recipe.served_name)
    idle, estimate = gpu_memory_in_use(None) or 0, plan(recipe, host, Models()).gpu_bytes
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([server, *argv], env=os.environ | launch.env, stdout=log, stderr=log)
        try:
            while not is_ready(endpoint):
                if process.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.2)
            confirm_answers(endpoint, 60)
            said = Path(log.name).read_text()
            print("fell back to the CPU:", ENGINE.cpu_fallback(said, lambda _: devices(server)))
            print("with the GPU hidden:", ENGINE.cpu_fallback("", lambda _: devices(server, CUDA_VISIBLE_DEVICES="")))
            qwenstack("bench", "--depth", "8k,120k", "--concurrency", "4", "--repeats", "1", "--url", endpoint.url)
            used = (gpu_memory_in_use(None) or 0) - idle
            print(f"GPU memory: fit said {estimate // MIB} MiB, and nvidia-smi shows {used // MIB} MiB")
            qwenstack("check", "--quick", "--url", endpoint.url)
        finally:
            process.terminate()
            process.wait()
        qwenstack("diagnose", log.name)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
