import re

import kubernetes_validate
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from qwenstack.compose.fetch import pinned_fetch_command
from qwenstack.compose.kubernetes import render_kubernetes
from qwenstack.engines import engine_for
from qwenstack.errors import InputError
from qwenstack.loading import load_recipe
from qwenstack.recipe.builtins import builtin_names

COMMIT = "a" * 40
SINGLE_NODE = [name for name in builtin_names() if not (load_recipe(name).cluster or load_recipe(name).addons)]


def objects(recipe, replicas=1):
    return {item["kind"]: item for item in YAML(typ="safe").load_all(render_kubernetes(recipe, replicas))}


def pod(recipe):
    return objects(recipe)["Deployment"]["spec"]["template"]["spec"]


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
    rendered = objects(load_recipe(name, changes), replicas=2)
    assert {"Deployment", "Service"} <= rendered.keys()
    for item in rendered.values():
        validate(item)


def test_the_schema_check_can_fail():
    deployment = objects(load_recipe("cpu-demo"))["Deployment"]
    deployment["spec"]["template"]["spec"]["containers"][0]["startupProb"] = {}
    with pytest.raises(kubernetes_validate.ValidationError, match="startupProb"):
        validate(deployment)


def test_the_objects_refer_to_each_other():
    rendered = objects(load_recipe("gb10-fp8"), replicas=3)
    deployment, service, claim = (rendered[kind] for kind in ("Deployment", "Service", "PersistentVolumeClaim"))
    template = deployment["spec"]["template"]
    (engine,) = template["spec"]["containers"]
    volumes = {volume.pop("name"): volume for volume in template["spec"]["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in engine["volumeMounts"]}

    assert deployment["spec"]["replicas"] == 3
    assert (
        service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    )
    assert service["spec"]["ports"] == [{"name": "http", "port": 8888, "targetPort": "http"}]
    assert engine["ports"] == [{"name": "http", "containerPort": 8000}]
    assert engine["resources"] == {"limits": {"nvidia.com/gpu": 1, "memory": "100Gi"}}
    assert mounted["/dev/shm"] == {"emptyDir": {"medium": "Memory", "sizeLimit": "64Gi"}}
    assert mounted["/root/.cache/huggingface"] == {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
    assert engine["startupProbe"]["failureThreshold"] * engine["startupProbe"]["periodSeconds"] >= 900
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
    (fetcher,) = pod(recipe)["initContainers"]
    assert [expand(word) for word in fetcher["command"]] == pinned_fetch_command(recipe)
    assert "initContainers" not in pod(load_recipe("cpu-demo"))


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
    ],
)
def test_refusals(name, changes, replicas, cause):
    recipe = load_recipe(name, changes)
    with pytest.raises(InputError, match=cause):
        render_kubernetes(recipe, replicas)
