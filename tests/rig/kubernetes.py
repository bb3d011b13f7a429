"""A Kubernetes cluster of two nodes. Each is a container, with its own containerd, network and firewall."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.rig.cache import making
from tests.rig.images import base_image
from tests.rig.tools import call

NODES = (1, 2)
SHARED_CLASS = "shared"
"""A storage class that several nodes can mount. The default one is a folder on one node, as in k3s."""

_VERSION = "1.34"
_NODE_IMAGE, _PAUSE_IMAGE = f"qwenstack-rig/node:{_VERSION}", "qwenstack-rig/pause:1"
_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl")
_VOLUMES_OF_A_KIND = 30
# What a runtime inside needs. --privileged fails where Docker itself lacks a capability.
_RIGHTS = (
    *(f"--cap-add={name}" for name in ("SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH")),
    *(f"--security-opt={name}=unconfined" for name in ("seccomp", "apparmor", "systempaths")),
)


def eventually(ask: Callable[[], Any], seconds: float = 180) -> Any:
    """The first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline, f"still {answer!r} after {seconds} s"
        time.sleep(1)
    return answer


@dataclass(frozen=True)
class Cluster:
    name: str

    def container(self, node: int) -> str:
        return f"{self.name}-{node}"

    def command(self, *argv: object, node: int = 1) -> list[str]:
        """Runs a program on a node, from where Services and pods can be reached."""
        return ["docker", "exec", "--interactive", self.container(node), *map(str, argv)]

    def run(self, *argv: object, node: int = 1, input: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*argv, node=node), input=input, capture_output=True, text=True)

    def kubectl(self, *arguments: object, input: str = "") -> str:
        done = self.run("kubectl", *arguments, input=input)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def get(self, *what: str) -> dict[str, Any]:
        return json.loads(self.kubectl("get", *what, "--output=json"))

    @property
    def gateway(self) -> str:
        """This machine's address, as pods see it."""
        return call("docker", "network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", self.name).strip()

    def load(self, image: str) -> None:
        with tempfile.TemporaryFile() as archive:
            subprocess.run(["docker", "save", image], stdout=archive, check=True)
            for node in NODES:
                archive.seek(0)
                importing = self.command("ctr", "--namespace=k8s.io", "images", "import", "-", node=node)
                subprocess.run(importing, stdin=archive, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def cluster_with(image: str) -> Iterator[Cluster]:
    """Both nodes start with a copy of this image of Docker's."""
    with making("node"):
        if not call("docker", "images", "--quiet", _PAUSE_IMAGE).strip():
            _build_images()
    cluster = Cluster(f"qwenstack-rig-{uuid.uuid4().hex[:8]}")
    with ExitStack() as made:
        for kind in ("network", "volume"):
            call("docker", kind, "create", cluster.name)
            made.callback(call, "docker", kind, "rm", cluster.name)
        for node in NODES:
            _create_node(cluster, node)
            made.callback(call, "docker", "rm", "--force", "--volumes", cluster.container(node))
            call("docker", "start", cluster.container(node))
        nodes = [f"node/node{node}" for node in NODES]
        eventually(lambda: not cluster.run("kubectl", "wait", "--for=condition=Ready", *nodes).returncode, 600)
        cluster.kubectl("create", "--filename=-", input="\n".join(map(json.dumps, _storage())))
        cluster.load(_PAUSE_IMAGE)
        cluster.load(image)
        yield cluster


def _create_node(cluster: Cluster, node: int) -> None:
    apart = ["--cgroupns=private", "--init", f"--network={cluster.name}", "--tmpfs=/run"]
    names = [f"--name={cluster.container(node)}", f"--hostname=node{node}", f"--network-alias=node{node}"]
    volumes = [f"--volume={cluster.name}:/cluster", "--volume=/var"]
    script = Path(__file__).with_name("node.sh").read_text("utf-8")
    call("docker", "create", *_RIGHTS, *apart, *names, *volumes, _NODE_IMAGE, "sh", "-c", script, "node", str(node))


def _storage() -> Iterator[dict[str, Any]]:
    """Volumes made beforehand stand in for a provisioner."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    yield {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local", "annotations": default},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    for number in range(_VOLUMES_OF_A_KIND):
        yield _volume(f"/cluster/shared-{number}", SHARED_CLASS, "ReadWriteMany")
        for node in NODES:
            here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [f"node{node}"]}
            affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
            yield _volume(f"/var/node{node}-{number}", "local", "ReadWriteOnce", nodeAffinity=affinity)


def _volume(folder: str, storage_class: str, mode: str, **more: Any) -> dict[str, Any]:
    spec = {
        "storageClassName": storage_class,
        "accessModes": [mode],
        "capacity": {"storage": "100Gi"},
        "hostPath": {"path": folder, "type": "DirectoryOrCreate"},
    }
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": Path(folder).name},
        "spec": spec | more,
    }


def _build_images() -> None:
    with tempfile.TemporaryDirectory(prefix="qwenstack-rig-") as scratch:
        prefix, context = Path(scratch, "conda"), Path(scratch, "context")
        packages = [f"kubernetes-{part}={_VERSION}" for part in ("server", "node", "client")]
        call("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages)
        context.mkdir()
        for program in _PROGRAMS:
            os.link(prefix / "bin" / program, context / program)
        shutil.copy(Path(__file__).with_name("node.Dockerfile"), context / "Dockerfile")
        call("docker", "build", "--build-arg", f"BASE={base_image()}", "--tag", _NODE_IMAGE, context)
        # catatonit is one static file, and with -P it only reaps, as Kubernetes' own pause does.
        pause = f'FROM scratch\nCOPY --from={_NODE_IMAGE} /usr/bin/catatonit /\nENTRYPOINT ["/catatonit", "-P"]\n'
        (context / "Dockerfile").write_text(pause)
        call("docker", "build", "--tag", _PAUSE_IMAGE, context)
