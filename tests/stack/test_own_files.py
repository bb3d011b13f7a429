"""One real stack, for all that needs one: edits to its folder, chat's arguments, and a report on it."""

import json

from qwenstack.state.paths import state_dir


def test_a_stack_in_daily_use(run, demo_settings, stack_name, free_port, small_model, tmp_path):
    settings = [word for each in [*demo_settings, f"port={free_port}", "context=512"] for word in ("--set", each)]
    up = ["up", "cpu-demo", "--name", stack_name, *settings]
    assert run(*up).returncode == 0
    (folder,) = state_dir().glob(f"stacks/*/{stack_name}")
    edited = (folder / "compose.yml").read_text() + "# mine\n"
    (folder / "compose.yml").write_text(edited)
    (folder / "notes.txt").write_text("notes")
    assert "keeps a copy" in run(*up).stderr

    assert "Paris" in run("chat", stack_name, "What is the capital of France?", "--max-tokens", "20", input="").stdout
    assert "nothing to ask" in run("chat", stack_name, input="").stderr
    assert "no stack" in run("chat", f"{stack_name}x", "Hello", input="").stderr
    assert json.loads(
        run("chat", "hello", "--url", f"127.0.0.1:{free_port}", "--max-tokens", "2", "--json", input="").stdout
    )["content"]

    checked = run("check", stack_name, "--only", "chat").stdout.splitlines()
    assert [line.split()[:2] for line in checked] == [["check", "result"], ["chat", "pass"]]
    page = run("report", "--html", "/dev/stdout").stdout
    assert all(f"<td>{fact}" in page for fact in (small_model.name, "Q8_0", "llama.cpp b9222"))

    assert "notes.txt" in run("down", stack_name).stderr
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "compose.yml.bak": edited,
        "notes.txt": "notes",
    }
