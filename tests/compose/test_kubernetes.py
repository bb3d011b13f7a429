import os
import re
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import kubernetes_validate
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from qwenstack.compose.fetch import pinned_fetch_command
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.compose.kubernetes.lifecycle import draining
from qwenstack.engines import engine_for
from qwenstack.errors import InputError
from qwenstack.facts.models.entries import model_entries
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import builtin_names

COMMIT = "a" * 40
DRAFTER = ["drafter=acme/draft", "drafter_file=d.gguf"]
SINGLE_NODE = [name for name in builtin_names() if not (load_recipe(name).cluster or load_recipe(name).addons)]


def objects(recipe, replicas=1):
    return {item["kind"]: item for item in YAML(typ="safe").load_all(render_kubernetes(recipe, replicas))}


def pod(recipe, replicas=1):
    return objects(recipe, replicas)["Deployment"]["spec"]["template"]["spec"]


def before_the_engine(recipe):
    return {container["name"]: container for container in pod(recipe).get("initContainers", [])}


def validate(item):
    kubernetes_validate.validate(item, "1.35", strict=True)


def expand(text):
    """As the kubelet does: `$$` is a dollar sign, and `$(NAME)` a variable."""
    return re.sub(r"\$\$|\$\([^)]*\)", lambda found: "$" if found[0] == "$$" else "<expanded>", text)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, []) for name in SINGLE_NODE),
        ("desktop-16gb", [f"revision={COMMIT}", "container.runtime=nvidia", "require_api_key=true"]),
        ("cpu-demo", ["model=/srv/m-00001-of-00002.gguf", "chat_template=/srv/chat.jinja"]),
    ],
)
def test_the_api_schema_accepts_it(name, changes):
    for replicas in (1, 2):
        rendered = objects(load_recipe(name, changes), replicas)
        assert {"Deployment", "Service"} <= rendered.keys()
        for item in rendered.values():
            validate(item)


def test_the_schema_check_can_fail():
    deployment = objects(load_recipe("cpu-demo"))["Deployment"]
    deployment["spec"]["template"]["spec"]["containers"][0]["startupProb"] = {}
    with pytest.raises(kubernetes_validate.ValidationError, match="startupProb"):
        validate(deployment)


def test_the_objects_refer_to_each_other():
    rendered = objects(load_recipe("gb10-fp8"))
    deployment, service, claim = (rendered[kind] for kind in ("Deployment", "Service", "PersistentVolumeClaim"))
    template = deployment["spec"]["template"]
    (engine,) = template["spec"]["containers"]
    volumes = {volume.pop("name"): volume for volume in template["spec"]["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in engine["volumeMounts"]}

    assert deployment["spec"]["strategy"] == {"type": "Recreate"}
    assert (
        service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    )
    assert service["spec"]["ports"] == [{"name": "http", "port": 8888, "targetPort": "http"}]
    assert engine["ports"] == [{"name": "http", "containerPort": 8000}]
    assert engine["resources"] == {"limits": {"nvidia.com/gpu": 1, "memory": "100Gi"}}
    assert mounted["/dev/shm"] == {"emptyDir": {"medium": "Memory", "sizeLimit": "64Gi"}}
    assert mounted["/root/.cache/huggingface"] == {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
    assert claim["spec"] == {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "100Gi"}}}
    assert template["spec"]["enableServiceLinks"] is False
    assert "NVIDIA_VISIBLE_DEVICES" not in [variable["name"] for variable in engine["env"]]


@pytest.mark.parametrize(
    ("name", "changes", "flags", "gpus"),
    [
        ("cpu-demo", [], [], None),
        ("turboquant", [], [], 2),
        ("qwen36-35b-dual", [], [], 2),
        ("qwen38-27b-dual", [], [], 2),
        ("desktop-16gb", ["container.gpus=0,2,3"], [], 3),
        ("gb10-fp8", [], ["-tp", "2", "-pp", "2"], 4),
    ],
)
def test_gpu_count(name, changes, flags, gpus):
    (engine,) = pod(load_recipe(name, changes, flags))["containers"]
    assert engine.get("resources", {"limits": {}})["limits"].get("nvidia.com/gpu") == gpus


def test_secrets_come_by_reference_and_the_key_is_required(monkeypatch):
    for variable in ("HF_TOKEN", "QWENSTACK_API_KEY"):
        monkeypatch.setenv(variable, "planted-secret")
    recipe = load_recipe("gb10-fp8")
    variables = {variable["name"]: variable for variable in pod(recipe)["containers"][0]["env"]}
    reference = {"name": "qwenstack", "key": "QWENSTACK_API_KEY", "optional": False}
    assert variables["VLLM_API_KEY"]["valueFrom"] == {"secretKeyRef": reference}
    assert variables["HF_TOKEN"]["valueFrom"]["secretKeyRef"]["key"] == "HF_TOKEN"
    assert "RequireKey" in objects(recipe)["ConfigMap"]["data"]["qwenstack_guard.py"]
    assert "planted-secret" not in render_kubernetes(recipe)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["$", "(", ")", "HF_TOKEN", "$(HF_TOKEN)", "\n", '"', ": ", "é", "on"])).map("".join))
def test_text_reaches_the_engine_unchanged(text):
    recipe = load_recipe("cpu-demo").model_copy(update={"served_names": [f"a{text}"], "env": {"NOTE": text}})
    (engine,) = pod(recipe)["containers"]
    assert [expand(word) for word in engine["args"]] == engine_for(recipe).launch(recipe).argv
    assert [expand(variable["value"]) for variable in engine["env"] if variable["name"] == "NOTE"] == [text]


def test_an_older_intel_card_has_another_name():
    assert "gpu_resource=gpu.intel.com/i915" in render_kubernetes(load_recipe("qwen35-9b-8gb", ["maker=intel"]))
    recipe = load_recipe("qwen35-9b-8gb", ["maker=intel", "container.gpu_resource=gpu.intel.com/i915"])
    assert pod(recipe)["containers"][0]["resources"]["limits"] == {"gpu.intel.com/i915": 1}


def test_a_pinned_gguf_is_fetched_first():
    recipe = load_recipe("cpu-demo", [f"revision={COMMIT}"])
    assert [expand(word) for word in before_the_engine(recipe)["fetch"]["command"]] == pinned_fetch_command(recipe)
    assert "fetch" not in before_the_engine(load_recipe("cpu-demo"))


@pytest.mark.parametrize("model", [f"revision={COMMIT}", "model=/srv/m.gguf"])
def test_a_pinned_drafter_is_fetched_too(model):
    recipe = load_recipe("cpu-demo", [model, *DRAFTER, f"drafter_revision={COMMIT}"])
    *_, fetcher = before_the_engine(recipe).values()
    assert {"acme/draft", "d.gguf"} <= set(fetcher["command"])
    assert [mount["name"] for mount in fetcher["volumeMounts"]] == ["models"]


@pytest.mark.parametrize(
    ("key", "passes"), [("sk-1", True), ("a,b", True), ("", False), (",", False), ('""', False), ("sk-1\n", False)]
)
def test_a_key_that_guards_nothing_or_fits_no_header_stops_the_pod(key, passes):
    check = before_the_engine(load_recipe("cpu-demo"))["key"]
    (variable,) = check["env"]
    command, env = map(expand, check["command"]), os.environ | {variable["name"]: key}
    done = subprocess.run(list(command), env=env, capture_output=True, text=True)
    assert (done.returncode == 0, "Make it again" in done.stdout, "sk-1" in done.stdout) == (passes, not passes, False)
    assert before_the_engine(load_recipe("cpu-demo", ["require_api_key=false"])) == {}


def test_replicas_go_one_at_a_time_and_need_no_shared_storage():
    rendered = objects(load_recipe("gb10-fp8"), replicas=3)
    deployment, budget = rendered["Deployment"]["spec"], rendered["PodDisruptionBudget"]["spec"]
    spec = deployment["template"]["spec"]
    (claim,) = (volume["ephemeral"]["volumeClaimTemplate"] for volume in spec["volumes"] if volume["name"] == "models")
    (spread,) = spec["topologySpreadConstraints"]

    assert deployment["replicas"] == 3
    assert deployment["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": 1}
    assert (budget["maxUnavailable"], budget["selector"], spread["labelSelector"]) == (1, *[deployment["selector"]] * 2)
    assert (claim["spec"]["accessModes"], "PersistentVolumeClaim" in rendered) == (["ReadWriteOnce"], False)


@pytest.mark.parametrize(("name", "changes"), [("gb10-fp8", []), ("cpu-demo", [f"revision={COMMIT}"])])
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_claim_of_one_s_own_is_used_and_left_alone(name, changes, replicas):
    recipe = load_recipe(name, [*changes, "container.claim=ours"])
    assert {"name": "models", "persistentVolumeClaim": {"claimName": "ours"}} in pod(recipe, replicas)["volumes"]
    assert "PersistentVolumeClaim" not in objects(recipe, replicas)


def test_the_claim_grows_with_a_known_model():
    entry = next(entry for entry in model_entries() if any(each.bytes > 2**37 for each in entry.checkpoints.values()))
    repository, download = max(entry.checkpoints.items(), key=lambda item: item[1].bytes)
    claim = objects(load_recipe("gb10-fp8").model_copy(update={"model": repository}))["PersistentVolumeClaim"]
    assert int(claim["spec"]["resources"]["requests"]["storage"].removesuffix("Gi")) * 2**30 > download.bytes


@pytest.mark.parametrize(("changes", "hours"), [([], 3), (["model=/srv/m.gguf"], 0)])
def test_a_download_is_not_taken_for_a_failed_start(changes, hours):
    deployment = objects(load_recipe("cpu-demo", changes))["Deployment"]["spec"]
    probe = deployment["template"]["spec"]["containers"][0]["startupProbe"]
    seconds = probe["failureThreshold"] * probe["periodSeconds"]
    assert (seconds // 3600, deployment["progressDeadlineSeconds"] > seconds) == (hours, True)


def test_readiness_follows_the_watch_for_a_hang(tmp_path):
    (engine,) = pod(load_recipe("cpu-demo"))["containers"]
    live, ready = (engine[probe] for probe in ("livenessProbe", "readinessProbe"))

    def passes(command):
        return not subprocess.run([expand(word).replace("/tmp/", f"{tmp_path}/") for word in command]).returncode

    marking = live["exec"]["command"][:4]
    verdicts = [(passes([*marking, probe]), passes(ready["exec"]["command"])) for probe in ("true", "false", "true")]
    assert verdicts == [(True, True), (False, False), (True, True)]
    assert ready["failureThreshold"] * ready["periodSeconds"] < live["failureThreshold"] * live["periodSeconds"]
    assert live["terminationGracePeriodSeconds"] < pod(load_recipe("cpu-demo"))["terminationGracePeriodSeconds"]


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="the hook reads Linux's table of connections")
def test_a_pod_is_stopped_once_its_clients_have_left():
    with socket.create_server(("127.0.0.1", 0)) as server:
        launch = engine_for(recipe := load_recipe("cpu-demo")).launch(recipe)
        hook = draining(replace(launch, port=server.getsockname()[1]), 1).value["preStop"]["exec"]["command"]
        subprocess.run(hook, check=True, timeout=60)
        with socket.create_connection(server.getsockname()) as client, subprocess.Popen(hook) as waiting:
            with pytest.raises(subprocess.TimeoutExpired):
                waiting.wait(1.5)
            client.close()
            assert waiting.wait(60) == 0
    assert pod(recipe)["containers"][0]["lifecycle"] == draining(launch, 1).value


@pytest.mark.parametrize(("name", "path", "kind"), [("cpu-demo", "/m/a.gguf", "File"), ("gb10-fp8", "/m", "Directory")])
def test_a_local_model_must_exist_on_the_node(name, path, kind):
    assert pod(load_recipe(name, [f"model={path}"]))["volumes"][-1]["hostPath"] == {"path": path, "type": kind}


def test_a_recipe_s_own_entrypoint_and_cache_are_kept():
    mount = "container.mounts=[{source: /srv/hub, target: /root/.cache/huggingface, read_only: false}]"
    recipe = load_recipe("gb10-fp8", [mount, "container.entrypoint=[vllm, serve]"])
    (engine,) = pod(recipe)["containers"]
    assert engine["command"] == ["vllm", "serve"]
    assert [mount["name"] for mount in engine["volumeMounts"] if "huggingface" in mount["mountPath"]] == ["host-0"]
    assert "PersistentVolumeClaim" not in objects(recipe)


def test_names_are_distinct_dns_labels():
    stacks = ["a-b", "a_b", "a-", "x" * 63, "x" * 62]
    names = {objects(load_recipe("cpu-demo", name=stack))["Service"]["metadata"]["name"] for stack in stacks}
    assert len(names) == len(stacks)
    assert all(re.fullmatch(r"[a-z][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)


@pytest.mark.parametrize(
    ("name", "changes", "replicas", "cause"),
    [
        ("gb10-pair", [], 1, "over machines"),
        ("cpu-demo", ["addons=webui"], 1, "Compose only"),
        ("cpu-demo", ["model=~/m.gguf"], 1, "no meaning on a node"),
        ("cpu-demo", [f"image=sha256:{'0' * 64}"], 1, "no node can pull"),
        ("cpu-demo", [], -1, "replicas"),
        ("cpu-demo", ["container.claim=ours"], 2, "damages the file"),
        ("cpu-demo", ["container.claim=ours", f"revision={COMMIT}", *DRAFTER], 2, "damages the file"),
        ("cpu-demo", ["container.mounts=[{source: /hub, target: /root/.cache/huggingface}]"], 2, "damages the file"),
        ("strata", ["container.claim=ours"], 2, "would all write"),
    ],
)
def test_refusals(name, changes, replicas, cause):
    recipe = load_recipe(name, changes)
    with pytest.raises(InputError, match=cause):
        render_kubernetes(recipe, replicas)


def test_replicas_are_not_dropped_in_silence_from_a_compose_file(run):
    done = run("render", "cpu-demo", "--replicas", "2")
    assert (done.returncode, done.stdout) == (2, "") and "--format kubernetes" in done.stderr
