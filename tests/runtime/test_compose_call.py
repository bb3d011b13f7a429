"""Each option that we pass to python-on-whales reaches the real Compose."""

import json

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.runtime.compose import ComposeProject


def test_only_the_named_services_start_with_the_given_variables_and_orphans_go(
    engine, base_image, stack_name, tmp_path, monkeypatch
):
    file, project = tmp_path / "compose.yml", f"qwenstack-{stack_name}"
    idle = {"image": base_image, "command": ["sleep", "300"], "stop_signal": "SIGKILL", "network_mode": "none"}
    (tmp_path / ".env").touch()
    monkeypatch.setenv("WORD", "shell")

    def up(name, services):
        file.write_text(json.dumps({"services": services}))
        ComposeProject(project, [file], {"WORD": "given"}).up([name])
        found = engine.containers.list(all=True, filters={"label": f"com.docker.compose.project={project}"})
        return [(each.labels["com.docker.compose.service"], each.status, each.labels.get("word")) for each in found]

    assert up("old", {"old": idle}) == [("old", "running", None)]
    new = idle | {"labels": {"word": "${WORD}"}, "depends_on": ["other"]}
    assert up("new", {"new": new, "other": idle}) == [("new", "running", "given")]


def test_a_failure_carries_what_compose_said(stack_name, tmp_path):
    (file := tmp_path / "compose.yml").write_text(json.dumps({"services": {"engine": {"image": "${GONE:?set it}"}}}))
    (tmp_path / ".env").touch()
    with pytest.raises(QwenstackError) as caught:
        ComposeProject(f"qwenstack-{stack_name}", [file], {}).up(["engine"])
    (finding,) = caught.value.findings
    assert (finding.code, "set it" in finding.evidence) == ("variable-missing", True)
