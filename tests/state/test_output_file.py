import os
import subprocess
import sys

import pytest

from qwenstack.errors import InputError
from qwenstack.state.output_file import OutputFile
from qwenstack.state.stacks import forget, hand_edits, stack_folder, stored_names, write_compose_file


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_only_what_qwenstack_did_not_write_is_backed_up(tmp_path):
    path, said = tmp_path / "out" / "compose.yml", []
    assert OutputFile(path).write("one") is None
    assert OutputFile(path).write("two") is None
    for edit, backup in (("TWO", "compose.yml.bak"), ("mine", "compose.yml.bak.1")):
        path.write_text(edit)
        assert OutputFile(path).write("three", said.append).name == backup
        assert (path.with_name(backup).read_text(), path.read_text()) == (edit, "three")
        assert backup in said[-1]
    assert names(path.parent) == ["compose.yml", "compose.yml.bak", "compose.yml.bak.1"]


def test_a_link_stays_a_link_and_its_backup_holds_the_old_text(tmp_path):
    (real := tmp_path / "real").write_text("mine")
    (link := tmp_path / "link").symlink_to(real)
    assert OutputFile(link).write("new").read_text() == "mine"
    assert (link.is_symlink(), real.read_text()) == (True, "new")


def test_a_read_only_file_and_a_folder_are_refused_before_any_work(tmp_path):
    (path := tmp_path / "kept").touch(0o444)
    with pytest.raises(InputError, match="read-only"):
        OutputFile(path)
    with pytest.raises(InputError, match="is a folder"):
        OutputFile(tmp_path)


def test_under_sudo_files_stay_with_their_owner(tmp_path, monkeypatch):
    given = {}
    (old := tmp_path / "old").write_text("mine")
    old.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(tmp_path, 1234, 1234)
        os.chown(old, 4321, 4321)
    else:
        monkeypatch.setattr(os, "chown", lambda path, uid, _gid, **_: given.update({path: uid}))
    owner, caller = old.stat().st_uid, tmp_path.stat().st_uid
    monkeypatch.setenv("SUDO_UID", str(caller))
    backup = OutputFile(old).write("new")
    OutputFile(new := tmp_path / "made" / "new").write("new")
    assert [path.stat().st_uid for path in (old, backup, new.parent, new)] == [owner, owner, caller, caller]
    assert old.stat().st_mode & 0o777 == 0o640
    assert os.geteuid() == 0 or given[new.parent] == caller


@pytest.mark.parametrize(
    ("command", "victim"),
    [("render", "mine.yml"), ("render", "alias"), ("render", "chat.jinja"), ("prove", "m.gguf"), ("tune", "base.yml")],
)
def test_a_commands_own_inputs_are_refused(run, tmp_path, command, victim):
    (tmp_path / "base.yml").write_text("extends: cpu-demo\nmodel: ./m.gguf\nchat_template: chat.jinja\n")
    (tmp_path / "mine.yml").write_text("extends: base.yml\n")
    (tmp_path / "m.gguf").write_text("GGUF")
    (tmp_path / "chat.jinja").write_text("{{ x }}")
    (tmp_path / "alias").symlink_to("base.yml")
    before = (tmp_path / victim).read_text()
    done = run(command, "mine.yml", "-o", victim, cwd=tmp_path)
    assert (done.returncode, (tmp_path / victim).read_text()) == (2, before)
    assert "is an input of this command" in done.stderr


def test_dev_stdout_is_appended_to_when_it_is_a_file(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stdout:
        command = [sys.executable, "-m", "qwenstack", "render", "cpu-demo", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=stdout, check=True)
    assert log.read_text().startswith("earlier\n# cpu-demo")
    assert not list(tmp_path.glob("*.bak"))


def test_hand_edits_and_extra_files_in_a_stacks_folder_survive():
    folder, said = stack_folder("d", "mine"), []
    write_compose_file("d", "mine", "one", {"A": "1"})
    write_compose_file("d", "mine", "two", {"A": "2"})
    assert (hand_edits("d", "mine"), names(folder)) == ([], [".env", "compose.yml"])
    (folder / "compose.yml").write_text("edited")
    assert hand_edits("d", "mine") == [folder / "compose.yml"]
    write_compose_file("d", "mine", "three", {}, said.append)
    (folder / ".env").write_text("MINE=1")
    (folder / "notes.txt").write_text("notes")
    forget("d", "mine", said.append)
    kept = {path.name: path.read_text() for path in folder.iterdir()}
    assert kept == {"compose.yml.bak": "edited", ".env.bak": "MINE=1", "notes.txt": "notes"}
    assert ("compose.yml.bak" in said[0], "notes.txt" in said[1], stored_names("d")) == (True, True, [])
