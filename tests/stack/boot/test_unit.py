"""The unit's text, as real systemd reads it."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from qwenstack.errors import InputError
from qwenstack.stack.boot.unit import UnitSettings, unit_name, unit_text
from tests.rig.need import program

PLAN = UnitSettings("demo", ["/bin/sh", "-m", "qwenstack"], "/bin/sh", {"A": "1"}, "/nowhere/demo.env", None)


def verify(plan, folder, **env):
    (path := folder / unit_name(plan.stack)).write_text(unit_text(plan))
    scope = "--system" if plan.user else "--user"
    return subprocess.run(
        [program("systemd-analyze"), scope, "verify", "--man=no", path],
        env=os.environ | {"XDG_RUNTIME_DIR": str(folder)} | env,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("user", [None, "someone"])
def test_systemd_accepts_it_without_a_word(user, tmp_path):
    result = verify(replace(PLAN, user=user), tmp_path)
    assert result.returncode == 0
    assert "qwenstack" not in result.stdout + result.stderr


def test_the_verifier_does_catch_a_missing_program(tmp_path):
    assert verify(replace(PLAN, qwenstack=["/nowhere/python"]), tmp_path).returncode != 0


@pytest.mark.parametrize("name", ["two words", "100%h $HOME ${X}", 'it\'s "q" \\ é;'])
def test_odd_paths_reach_systemd_unchanged(name, tmp_path):
    (python := tmp_path / name).symlink_to("/bin/sh")
    plan = replace(PLAN, qwenstack=[str(python)], environment={"A": name}, secrets_file=f"/x/{name}", user="someone")
    result = verify(plan, tmp_path, SYSTEMD_LOG_LEVEL="debug")
    dump = result.stdout + result.stderr
    assert result.returncode == 0
    assert f"Environment: A={name}\n" in dump
    assert "EnvironmentFile: -/x/" + name.replace("\\", "?") + "\n" in dump
    # The dump is quoted for a shell, and precedes systemd's own step from $$ to $.
    command = re.search(r"Command Line: (.* restart demo)\n", dump)[1]
    words = subprocess.check_output(["/bin/sh", "-c", f"printf '%s\\n' {command}"], text=True).splitlines()
    assert words[-3].replace("$$", "$") == str(python)


def test_a_name_cannot_leave_the_unit_folder():
    with pytest.raises(InputError):
        unit_name("../x")
