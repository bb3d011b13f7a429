"""Runs every command for real, and keeps what it printed. The commands that need a stack share one."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import qwenstack
from tests.rig.cli import QWENSTACK, run

_STORED_RUNS = Path(__file__).parents[1] / "state/formats/1"
_SHORT = ("--prompt", "64", "--generate", "4")
_COMMIT = "c" * 40
_STAND_INS = {
    "systemctl": "",
    "loginctl": "echo Linger=no",
    "nvidia-smi": """case "$1" in
--query-gpu*) echo 'name, memory.total [MiB], memory.used [MiB], compute_cap, driver_version, uuid
NVIDIA GeForce RTX 3080, 10240 MiB, 5 MiB, 8.6, 570.86.10, GPU-bb';;
--query-compute-apps*) ;;
*) echo '| NVIDIA-SMI 570.86.10    Driver Version: 570.86.10    CUDA Version: 12.8 |';;
esac""",
}
# In place of a compile: stock llama.cpp, whose help is made to name the fork's cache types.
_FORK = """ARG BASE_CUDA_DEV_CONTAINER
ARG BASE_CUDA_RUN_CONTAINER
ARG CUDA_DOCKER_ARCH
FROM {image} AS server
ENTRYPOINT ["sh", "-c", "/app/llama-server --help | sed 's/q5_1/q5_1, turbo2, turbo3, turbo4/'"]
"""


class Tour:
    def __init__(self, folder, patch):
        self.folder = folder
        self.done = {}
        """By label: the name of the output's schema, and the finished process."""
        (tools := folder / "tools").mkdir()
        for name, script in _STAND_INS.items():
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)
        patch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
        patch.setenv("HF_HUB_OFFLINE", "1")

    def plain(self, label, *arguments, schema=None, **options):
        """A label is the command, then after a comma what is special about this call."""
        command = label.partition(",")[0].split()
        result = run(*command, *arguments, cwd=self.folder, **options)
        assert "Traceback" not in result.stderr, result.stderr
        self.done[label] = (schema or "-".join(command), result)

    def json(self, label, *arguments, **options):
        self.plain(label, "--json", *arguments, **options)

    def without_docker(self):
        self.json("list")
        self.json("catalog list")
        cluster = {"addresses": ["192.0.2.1", "192.0.2.2"], "interface": "eth0"}
        pair = {"engine": "vllm", "image": "vllm/vllm-openai:v0.22.1", "model": "made/up", "cluster": cluster}
        self.json("show", "-", input=json.dumps(pair))
        mounts = [{"source": str(self.folder), "target": "/data"}]
        unwise = {"engine": "llamacpp", "image": "ghcr.io/ggml-org/llama.cpp:server-b9222", "model": "/made-up.gguf"}
        unwise |= {"cache_type_v": "turbo3", "container": {"mounts": mounts}}
        self.json("show, a wrong recipe", "-", input=json.dumps(unwise))
        self.json("show, no such recipe", "no-such-recipe", schema="failure")
        self.plain("render", "cpu-demo")
        self.plain("render, an unknown key", "cpu-demo", "--set", "contxt=1")
        self.plain("render, an unknown option", "cpu-demo", "--no-such-option")
        self.json("fit, llama.cpp", "desktop-16gb", "--gpu", "rtx3090", "--ram", "64")
        self.json("fit, vLLM", "gb10-fp8", "--gpu", "gb10")
        self.json("fit, too large", "dense-27b", "--gpu", "rtx3090", "--ram", "64", "--set", "context=256k")
        self.json("init", "--gpu", "16", "--ram", "64")
        self.json("diagnose", "-", input="torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n")
        self.json("import", "-", input="docker run --privileged vllm/vllm-openai:v0.22.1 --model Qwen/Qwen3-0.6B\n")
        self.json("report", env={"XDG_STATE_HOME": str(shutil.copytree(_STORED_RUNS, self.folder / "stored"))})
        self.json("prove, no Docker", "cpu-demo", env={"PATH": ""})
        self.json("status, no Docker", env={"PATH": ""}, schema="failure")
        return self.done

    def with_docker(self, name, port, image, model):
        recipe = self.folder / f"{name}.yml"
        settings = {"image": image, "model": str(model), "port": port, "context": 512, "threads": 1}
        recipe.write_text(json.dumps({"extends": "cpu-demo"} | settings))
        self._images_and_models(image, model, name)
        self.json("doctor", recipe)
        self.json("tune", recipe, *_SHORT, "--repeats=2", "--only=stream", "--space=threads=1,2", "--budget=1s")
        self.json("up", recipe)
        self.json("upgrade, a stack", name, "--dry-run", "--set=context=256", schema="upgrade-stack")
        self.json("restart", name)
        self.json("disk")
        self.json("status", name)
        (status,) = qwenstack.status(name)
        assert (status.name, status.state, status.detail, status.stack.port) == (name, "ready", "", port)
        self.json("chat", name, "-m", "Count to ten.", "--max-tokens=4")
        self.json("check", name, "--quick", "--only=stream")
        self.json("bench", name, *_SHORT, "--prompt=4k", "--repeats=1", "--depth=0", "--concurrency=1", "--no-warm")
        (client_file := self.folder / "opencode.json").write_text("{}")
        self.json("connect", "opencode", name, "--file", client_file)
        self.json("service install, printing", name, "--print", schema="service-install-print")
        self.json("service install", name)
        self.json("service status", name)
        self.plain("service uninstall", name)
        self.plain("logs", name)
        self._interrupted_logs(name)
        self.plain("down", name)
        self.plain("down, nothing there", name)
        self.json("restart, nothing there", name, schema="failure")
        self.json("check, nothing there", f"--url=http://127.0.0.1:{port}", schema="failure")
        return self.done

    def _images_and_models(self, image, model, name):
        self.json("verify", image)
        (dockerfile := self.folder / "fork/.devops/cuda.Dockerfile").parent.mkdir(parents=True)
        dockerfile.write_text(_FORK.format(image=image))
        (self.folder / "fork/CMakeLists.txt").touch()
        self.json("build", "turboquant", "--source=fork", "--arch=86", "--jobs=999", f"--tag=qwenstack-test:{name}")
        subprocess.run(["docker", "rmi", f"qwenstack-test:{name}"], capture_output=True)

        cached = Path(os.environ["HF_HOME"], "hub/models--made--up")
        (cached / "snapshots" / _COMMIT).mkdir(parents=True)
        (cached / "snapshots" / _COMMIT / "model.gguf").symlink_to(model)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(_COMMIT)
        stored = {"engine": "llamacpp", "image": image, "model": "made/up", "model_file": "model.gguf"}
        (self.folder / "stored.yml").write_text(json.dumps(stored))
        self.json("pull", "stored.yml")
        self.json("lock", "stored.yml")
        # With a digest in its name, an image needs no registry.
        self.json("upgrade", "stored.yml", "--only=image", f"--set=image=made-up@sha256:{'d' * 64}")

    def _interrupted_logs(self, name):
        with subprocess.Popen([*QWENSTACK, "logs", name, "--follow"], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            process.communicate()
        self.done["logs, Ctrl-C"] = (None, subprocess.CompletedProcess(process.args, process.returncode))
