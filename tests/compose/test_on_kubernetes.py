"""The manifests on a real cluster, with real llama.cpp. The last test ends a node."""

import json
import os
import subprocess
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest

from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.loading import load_recipe
from tests.compose.test_kubernetes import SINGLE_NODE
from tests.hub.stand_in_hub import REPOSITORY, serving
from tests.rig import cli
from tests.rig.freezing import stop_thread
from tests.rig.kubernetes import NODES, SHARED_CLASS, cluster_with, eventually
from tests.rig.model import smaller_quant
from tests.rig.need import Unavailable, unavailable

pytestmark = [pytest.mark.optin, pytest.mark.timeout(900)]
NAME, FILE, KEY = "qwenstack-cpu-demo", "tiny-Q8_0.gguf", "sk-of-the-tests-0123456789"
QUESTION = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}
# Each node claims to have one GPU, so two such replicas leave none to spare.
ON_GPUS = ["container.gpus=all", "health.hang_after=80"]


@pytest.fixture(scope="module")
def cluster(llama_image):
    try:
        with cluster_with(llama_image) as started:
            one_gpu = json.dumps({"status": {"capacity": {"nvidia.com/gpu": "1"}}})
            for node in NODES:
                started.kubectl("patch", f"node/node{node}", "--subresource=status", "--patch", one_gpu)
            yield started
    except Unavailable as reason:
        unavailable(str(reason))


@pytest.fixture
def hub(cluster, small_model):
    with serving(cluster.gateway) as stand_in:
        stand_in.publish({FILE: small_model.read_bytes()})
        yield stand_in


class Namespace:
    """A user's view of the cluster, with the manual's commands."""

    def __init__(self, cluster, settings):
        self.cluster, self.settings, self.name = cluster, settings, f"t{uuid.uuid4().hex[:8]}"

    def kubectl(self, *arguments, input=""):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, input=input)

    def set_key(self, key):
        self.kubectl("delete", "secret", "qwenstack", "--ignore-not-found")
        self.kubectl("create", "secret", "generic", "qwenstack", "--from-file=QWENSTACK_API_KEY=/dev/stdin", input=key)

    def apply(self, replicas, *settings):
        options = [f"--set={setting}" for setting in [*self.settings, *settings]]
        rendered = cli.run("render", "cpu-demo", "--format=kubernetes", f"--replicas={replicas}", *options)
        assert rendered.returncode == 0, rendered.stderr
        self.kubectl("apply", "--filename=-", input=rendered.stdout)

    def await_rollout(self):
        self.kubectl("rollout", "status", f"deployment/{NAME}", "--timeout=400s")
        eventually(lambda: self.serving() == {pod["status"].get("podIP") for pod in self.pods()})

    def deploy(self, replicas, *settings):
        self.apply(replicas, *settings)
        self.await_rollout()

    def get(self, *what):
        return self.cluster.get(f"--namespace={self.name}", *what)

    def pods(self):
        return sorted(self.get("pods")["items"], key=lambda pod: pod["spec"].get("nodeName", ""))

    def serving(self):
        """The addresses to which the first node's firewall sends the Service's requests."""
        rules = self.cluster.run("iptables-save", "--table=nat").stdout.splitlines()
        return {rule.split("-> ")[1].split(":")[0] for rule in rules if f"{self.name}/{NAME}:http -> " in rule}

    @property
    def service(self):
        return self.get("service", NAME)["spec"]["clusterIP"]

    def curl(self, address, path, body=None, key=KEY):
        options = [f"-HAuthorization: Bearer {key}"] * bool(key) + [f"-d{json.dumps(body)}"] * bool(body)
        return ["curl", "-sSN", "--write-out", "\n%{http_code}", *options, f"http://{address}:8080{path}"]

    def ask(self, address, tokens=12, key=KEY):
        """The status, and the answer."""
        curl = self.curl(address, "/v1/chat/completions", QUESTION | {"max_tokens": tokens}, key)
        answer, _, status = self.cluster.run(*curl, "--max-time", 60).stdout.rpartition("\n")
        return int(status), answer

    def answers_rightly(self, address):
        status, answer = self.ask(address)
        return status == 200 and "Paris" in answer

    def tokens_made(self, pod):
        metrics = self.cluster.run(*self.curl(pod["status"]["podIP"], "/metrics")).stdout
        return float(metrics.split("\nllamacpp:tokens_predicted_total ")[1].split()[0])

    @contextmanager
    def long_stream(self, pod):
        """Gives a count of the bytes that have come. The client hangs up at the end of the block."""
        story = {"prompt": "Once", "max_tokens": 4000, "ignore_eos": True, "stream": True}
        curl = self.curl(pod["status"]["podIP"], "/v1/completions", story)
        command = self.cluster.command("sh", "-c", '"$@" & read _; kill $!', "sh", *curl)
        with tempfile.TemporaryFile() as file, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file):
            yield lambda: os.fstat(file.fileno()).st_size

    @contextmanager
    def steady_requests(self):
        """Counts their statuses, of which 0 is a request that got none."""
        statuses, done, service = Counter(), threading.Event(), self.service

        def keep_asking():
            while not done.wait(0.5):
                statuses[self.ask(service, tokens=1)[0]] += 1

        (thread := threading.Thread(target=keep_asking)).start()
        try:
            yield statuses
        finally:
            done.set()
            thread.join()
            print("statuses:", dict(statuses))


@pytest.fixture
def space(cluster, hub, llama_image):
    model = [f"model={REPOSITORY}", f"model_file={FILE}", f"env.HF_ENDPOINT={hub.url}"]
    made = Namespace(cluster, [f"image={llama_image}", *model, "threads=1", "context=8192", "parallel=2"])
    cluster.kubectl("create", "namespace", made.name)
    made.set_key(KEY)
    yield made
    print(made.kubectl("get", "pods,events", "--output=wide"))
    made.kubectl("delete", "deployments", "--all", "--wait=false")
    made.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")


def restarts(pod):
    return pod["status"]["containerStatuses"][0]["restartCount"]


def engine_pid(engine, cluster, node):
    top = engine.containers.get(cluster.container(node)).top(ps_args="-eo pid,comm")["Processes"]
    (pid,) = (int(pid) for pid, program in top if program == "llama-server")
    return pid


@pytest.mark.parametrize("replicas", [1, 2])
def test_the_api_server_accepts_every_recipe(cluster, replicas):
    strictly = ["apply", "--server-side", "--validate=strict", "--dry-run=server", "--warnings-as-errors", "-f-"]
    text = "---\n".join(render_kubernetes(load_recipe(name), replicas) for name in SINGLE_NODE)
    assert cluster.kubectl(*strictly, input=text).count("deployment.apps/") == len(SINGLE_NODE)
    assert "preStp" in cluster.run("kubectl", *strictly, input=text.replace("preStop", "preStp")).stderr


def test_an_empty_key_starts_nothing_and_one_replica_grows_to_two_and_back(space, hub):
    space.set_key("")
    space.apply(1)
    eventually(lambda: "Init:Error" in (pods := space.kubectl("get", "pods")) or "Init:CrashLoop" in pods)
    assert "is empty" in space.kubectl("logs", f"deployment/{NAME}", "--container=key")
    space.set_key(KEY)
    space.await_rollout()
    assert space.answers_rightly(space.service)

    with space.steady_requests() as statuses:
        space.deploy(2)
    assert statuses.keys() == {200}
    assert [pod["spec"]["nodeName"] for pod in space.pods()] == ["node1", "node2"]
    hub.downloads.clear()
    space.deploy(1)
    assert (space.answers_rightly(space.service), hub.downloads) == (True, [])


def test_replicas_on_one_claim_download_each_pinned_file_once(space, hub, small_model):
    spec = {"storageClassName": SHARED_CLASS, "accessModes": ["ReadWriteMany"]}
    spec |= {"resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "ours"}, "spec": spec}
    space.kubectl("create", "--filename=-", input=json.dumps(claim))
    commit = hub.publish({FILE: small_model.read_bytes(), "draft.gguf": smaller_quant().read_bytes()})
    drafter = [f"drafter={REPOSITORY}", "drafter_file=draft.gguf", f"drafter_revision={commit}"]
    space.deploy(2, "container.claim=ours", f"revision={commit}", *drafter)
    assert [space.answers_rightly(pod["status"]["podIP"]) for pod in space.pods()] == [True, True]
    assert hub.downloads == [(FILE, 0), ("draft.gguf", 0)]


def test_both_answer_with_the_key_and_either_may_be_killed_or_deleted(space, cluster):
    space.deploy(2, *ON_GPUS)
    service, (first, second) = space.service, space.pods()
    eventually(lambda: space.answers_rightly(service) and space.tokens_made(first) and space.tokens_made(second))
    for address in (service, first["status"]["podIP"], second["status"]["podIP"]):
        assert [space.ask(address, key=key)[0] for key in ("", "wrong")] == [401, 401]

    cluster.run("pkill", "-KILL", "-x", "llama-server", node=2)
    eventually(lambda: space.serving() == {first["status"]["podIP"]})
    assert space.answers_rightly(service)
    space.await_rollout()
    assert [restarts(pod) for pod in space.pods()] == [0, 1]

    with space.steady_requests() as statuses:
        space.kubectl("delete", "pod", first["metadata"]["name"])
        space.await_rollout()
    assert statuses.keys() == {200}


def test_an_update_without_a_spare_gpu_cuts_no_stream_and_a_bad_one_stops_halfway(space):
    space.deploy(2, *ON_GPUS)
    with space.steady_requests() as statuses:
        with ExitStack() as clients:
            streams = {pod["metadata"]["name"]: clients.enter_context(space.long_stream(pod)) for pod in space.pods()}
            eventually(lambda: all(received() for received in streams.values()))
            space.apply(2, *ON_GPUS, "served_names=renamed")
            (going,) = eventually(lambda: [pod for pod in space.pods() if "deletionTimestamp" in pod["metadata"]])
            time.sleep(15)  # well past the hook's fixed wait
            received = streams[going["metadata"]["name"]]
            so_far = received()
            eventually(lambda: received() > so_far, 60)
        eventually(lambda: going["metadata"]["name"] not in space.kubectl("get", "pods"), 120)
        space.await_rollout()
    assert statuses.keys() == {200}
    assert '"model":"renamed"' in space.ask(space.service)[1]

    with space.steady_requests() as statuses:
        space.apply(2, *ON_GPUS, "flags.bogus=1")
        eventually(lambda: "CrashLoopBackOff" in space.kubectl("get", "pods"))
    assert statuses.keys() == {200}


def test_a_frozen_engine_leaves_the_service_and_is_restarted(space, cluster, engine):
    space.deploy(2, *ON_GPUS)
    service, (first, second) = space.service, space.pods()
    stop_thread(engine_pid(engine, cluster, 2))
    waiting = cluster.command(*space.curl(second["status"]["podIP"], "/v1/chat/completions", QUESTION))
    with subprocess.Popen(waiting, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as client:
        eventually(lambda: space.serving() == {first["status"]["podIP"]})
        assert cluster.run(*space.curl(second["status"]["podIP"], "/health")).stdout.endswith("200")
        assert all(space.answers_rightly(service) for _ in range(4))
        assert client.wait(200)  # sooner than a drain would end
    space.await_rollout()
    assert [restarts(pod) for pod in space.pods()] == [0, 1]
    assert space.answers_rightly(second["status"]["podIP"])


def test_a_drain_takes_one_replica_and_a_lost_node_leaves_the_other(space, cluster, engine):
    space.deploy(2, *ON_GPUS)
    ours = f"--pod-selector=app.kubernetes.io/instance={NAME}"
    with space.steady_requests() as statuses:
        cluster.kubectl("drain", "node2", ours, "--delete-emptydir-data", "--timeout=120s")
        refused = cluster.run("kubectl", "drain", "node1", ours, "--delete-emptydir-data", "--timeout=10s")
        cluster.kubectl("uncordon", "node1", "node2")
        space.await_rollout()
    assert ("disruption budget" in refused.stderr, statuses.keys()) == (True, {200})

    service, (first, _) = space.service, space.pods()
    engine.containers.get(cluster.container(2)).kill()
    lost = time.monotonic()
    eventually(lambda: space.serving() == {first["status"]["podIP"]})
    print(f"The lost node left the Service after {time.monotonic() - lost:.0f} s.")
    assert all(space.answers_rightly(service) for _ in range(8))
