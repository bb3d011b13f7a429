"""conda-forge's Podman behind its Docker-compatible socket, with storage, mounts and a network of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.rig.cache import CACHE, making
from tests.rig.need import Unavailable
from tests.rig.tools import call

_PREFIX = CACHE / "podman"
_SETTINGS = """
[containers]
init_path = "{init}"
[network]
network_config_dir = "{home}/networks"
firewall_driver = "iptables"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "{home}/tmp"
conmon_path = ["{prefix}/bin/conmon"]
helper_binaries_dir = ["{prefix}/lib/podman", "{prefix}/libexec/podman", "{prefix}/bin"]
cdi_spec_dirs = ["/run/cdi"]
"""
# What Podman keeps under /run and /var/lib ends with the namespace.
_SERVE = 'ip link set lo up && mount -t tmpfs none /run && mount -t tmpfs none /var/lib && mkdir /run/cdi && exec "$@"'


@dataclass(frozen=True)
class Podman:
    pid: int
    home: Path

    @property
    def cdi_folder(self) -> Path:
        return Path(f"/proc/{self.pid}/root/run/cdi")

    def run(self, *argv: object, **options) -> subprocess.CompletedProcess[str]:
        """A program on Podman's machine, as it were, with `docker` pointing at Podman."""
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={Path.cwd()}"]
        env = os.environ | {"DOCKER_HOST": f"unix://{self.home}/socket"}
        return subprocess.run([*enter, *map(str, argv)], env=env, capture_output=True, text=True, **options)

    def load(self, image: str) -> None:
        """Copies an image of Docker's."""
        with subprocess.Popen(["docker", "save", image], stdout=subprocess.PIPE) as saving:
            loaded = self.run("docker", "load", stdin=saving.stdout)
        assert loaded.returncode == 0, loaded.stderr


@contextmanager
def podman_with(image: str) -> Iterator[Podman]:
    """It starts with a copy of this image of Docker's."""
    if os.geteuid() != 0:
        raise Unavailable("Podman's namespaces need root")
    with making("podman"):
        if not (_PREFIX / "bin/podman").exists():
            call("micromamba", "create", "-y", "-q", "-p", _PREFIX, "-c", "conda-forge", "podman>=5.4", "aardvark-dns")
    with tempfile.TemporaryDirectory(prefix="qwenstack-podman-", dir="/tmp") as folder:
        home, init = Path(folder), shutil.which("catatonit") or shutil.which("docker-init")
        (home / "containers.conf").write_text(_SETTINGS.format(home=home, prefix=_PREFIX, init=init))
        env = os.environ | {"CONTAINERS_CONF": f"{home}/containers.conf", "PATH": f"{_PREFIX}/bin:{os.environ['PATH']}"}
        policy = home / ".config/containers/policy.json"
        policy.parent.mkdir(parents=True)
        shutil.copy(_PREFIX / "etc/containers/policy.json", policy)
        env |= {"HOME": folder, "XDG_CONFIG_HOME": f"{home}/.config"}
        program = ["podman", f"--root={home}/storage", f"--runroot={home}/run", "--storage-driver=overlay"]
        serve = [*program, "system", "service", "--time=0", f"unix://{home}/socket"]
        # Tests enter the namespaces of this parent, as Podman's main thread may join a container's to copy a file.
        serve = ["timeout", "0", *serve]
        service = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", _SERVE, "sh", *serve], env=env)
        podman = Podman(service.pid, home)
        try:
            deadline = time.monotonic() + 30
            while not (home / "socket").exists():
                if service.poll() is not None or time.monotonic() > deadline:
                    raise Unavailable("Podman's service did not start")
                time.sleep(0.1)
            podman.load(image)
            yield podman
        finally:
            if (home / "socket").exists():
                podman.run("sh", "-c", "docker ps --all --quiet | xargs -r docker rm --force")
            service.terminate()
            service.wait()
