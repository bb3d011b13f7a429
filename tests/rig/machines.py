"""Two machines on this one. Each has its own network, home, Docker engine and sshd, and none reaches any other host.

Two cables join them: `link0` stands for the direct link between two Sparks, and `lan0` for the office network.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.rig.cache import CACHE, making
from tests.rig.need import Unavailable
from tests.rig.tools import call

NAMES = ("first", "second")
LINK = ("192.0.2.1", "192.0.2.2")
LAN = ("198.51.100.1", "198.51.100.2")
_BRIDGES = ("172.30.0", "172.30.1")
_NAMESPACES = ("--net", "--mount", "--uts", "--ipc")
# With a /run of its own, a machine has Docker's socket in the usual place.
_BOOT = """set -e
hostname "$1"
ip link set lo up
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mount -t tmpfs none /etc/docker
mount --bind "$2/hosts" /etc/hosts
mkdir /run/sshd
exec dockerd --data-root "$3" --bip "$4.1/24" --iptables=false --storage-driver overlay2
"""


@dataclass(frozen=True)
class RigMachine:
    pid: int
    home: Path

    def argv(self, *argv: object, env: Mapping[str, str] | None = None) -> list[str]:
        """What runs a program there, as the machine's user."""
        own = {"HOME": self.home, "PATH": f"{self.home.parent}/bin:{os.environ['PATH']}", **(env or {})}
        unset = [f"--unset={name}" for name in os.environ if name.startswith(("XDG_", "HF_", "QWENSTACK_CACHE"))]
        enter = ["nsenter", f"--target={self.pid}", *_NAMESPACES, f"--wd={Path.cwd()}"]
        return [*enter, "env", *unset, "--unset=DOCKER_HOST", *(f"{k}={v}" for k, v in own.items()), *map(str, argv)]

    def run(self, *argv: object, env: Mapping[str, str] | None = None, **options) -> subprocess.CompletedProcess[str]:
        options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(self.argv(*argv, env=env), capture_output=True, text=True, **options)

    def must(self, *argv: object, **options) -> str:
        done = self.run(*argv, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def running(self) -> list[str]:
        return self.must("docker", "ps", "--quiet").split()

    def containers(self) -> list[str]:
        return self.must("docker", "ps", "--all", "--quiet").split()

    def remove_containers(self) -> None:
        self.run("sh", "-c", "docker ps --all --quiet | xargs -r docker rm --force")

    @contextmanager
    def without_docker(self) -> Iterator[None]:
        """Its engine cannot be reached, which shows at once. Its containers run on."""
        self.must("mv", "/run/docker.sock", "/run/away")
        try:
            yield
        finally:
            self.must("mv", "/run/away", "/run/docker.sock")

    @contextmanager
    def unplugged(self, *cables: str) -> Iterator[None]:
        """Its packets are lost, as those of a machine without power are."""
        rules = [(chain, way, cable) for cable in cables for chain, way in (("INPUT", "-i"), ("OUTPUT", "-o"))]
        for chain, way, cable in rules:
            self.must("iptables", "-I", chain, way, cable, "-j", "DROP")
        try:
            yield
        finally:
            for chain, way, cable in rules:
                self.must("iptables", "-D", chain, way, cable, "-j", "DROP")


@contextmanager
def two_machines(image: str) -> Iterator[tuple[RigMachine, RigMachine]]:
    """Both have a copy of this image of Docker's, which they keep for the next run."""
    missing = [name for name in ("dockerd", "sshd", "ssh", "ip", "iptables", "unshare") if not shutil.which(name)]
    if os.geteuid() != 0 or missing:
        raise Unavailable(f"two machines need {', '.join(missing) or 'root'}")
    data = CACHE / f"machines-{image.rpartition('/')[2].replace(':', '-')}"
    with (
        making(data.name),
        tempfile.TemporaryDirectory(prefix="qwenstack-machines-", dir="/tmp") as scratch,
        ExitStack() as running,
    ):
        folder = Path(scratch)
        _write_shared_files(folder)
        first, second = machines = [running.enter_context(_booted(number, folder, data)) for number in (0, 1)]
        for cable in ("link0", "lan0"):
            first.must("ip", "link", "add", cable, "type", "veth", "peer", "name", cable, "netns", second.pid)
        for number, machine in enumerate(machines):
            _connect(machine, number)
            running.enter_context(started(machine, shutil.which("sshd"), "-D", "-f", machine.home / "sshd_config"))
            _load(machine, image)
        yield first, second


@contextmanager
def started(machine: RigMachine, *argv: object, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(machine.argv(*argv), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _write_shared_files(folder: Path) -> None:
    for key in ("host", "user"):
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    names = [f"{address} {name}\n" for address, name in zip(("127.0.0.1", *LAN), ("localhost", *NAMES), strict=True)]
    (folder / "hosts").write_text("".join(names))
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(
        f"#!/bin/sh\nexec {shutil.which('ssh')} -F /dev/null -i {folder}/user -o UserKnownHostsFile={folder}/known "
        '-o StrictHostKeyChecking=accept-new -o LogLevel=ERROR "$@"\n'
    )
    (folder / "bin/ssh").chmod(0o755)
    for name in NAMES:
        (home := folder / name).mkdir()
        (home / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM yes\nPidFile none\n"
            "PasswordAuthentication no\nKexAlgorithms curve25519-sha256\n"
            f'ForceCommand HOME={home} PATH="{os.environ["PATH"]}" exec sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )


@contextmanager
def _booted(number: int, folder: Path, data: Path) -> Iterator[RigMachine]:
    name = NAMES[number]
    boot = ["sh", "-c", _BOOT, "sh", name, folder, data / name, _BRIDGES[number]]
    with (
        (log := folder / f"{name}.log").open("w") as output,
        subprocess.Popen(["unshare", *_NAMESPACES, *boot], stdout=output, stderr=output) as engine,
    ):
        machine = RigMachine(engine.pid, folder / name)
        with ExitStack() as cleanup:
            cleanup.callback(engine.terminate)
            deadline = time.monotonic() + 60
            # Until it says so, the process may still be in this machine's namespaces.
            while "API listen on" not in log.read_text():
                if engine.poll() is not None or time.monotonic() > deadline:
                    raise Unavailable(f"a second Docker engine did not start: {log.read_text()[-600:]}")
                time.sleep(0.1)
            machine.remove_containers()
            cleanup.callback(machine.remove_containers)
            yield machine


def _connect(machine: RigMachine, number: int) -> None:
    for cable, addresses in (("link0", LINK), ("lan0", LAN)):
        machine.must("ip", "address", "add", f"{addresses[number]}/24", "dev", cable)
        machine.must("ip", "link", "set", cable, "up")
    # In place of NAT, so that a container reaches the other machine.
    machine.must("ip", "route", "add", f"{_BRIDGES[1 - number]}.0/24", "via", LAN[1 - number])


def _load(machine: RigMachine, image: str) -> None:
    inspect = ("docker", "image", "inspect", "--format={{.Id}}", image)
    if machine.run(*inspect).stdout == call(*inspect):
        return
    with subprocess.Popen(["docker", "save", image], stdout=subprocess.PIPE) as saving:
        machine.must("docker", "load", stdin=saving.stdout)
