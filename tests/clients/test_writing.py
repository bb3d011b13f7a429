import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from qwenstack.clients import jsonc, writing
from qwenstack.clients.definition import load_definition
from qwenstack.clients.formats import format_of
from qwenstack.clients.writing import pass_key_on, remove, write
from qwenstack.errors import InputError, QwenstackError
from qwenstack.runtime.daemon import current_key
from qwenstack.state.keys import new_key, save_key
from tests.clients.helpers import connection

THEIRS = {
    "opencode": '{\n\t// mine\n\t"theme": "a//b",\n\t"provider": {"other": {"x": [1, 2,]}, /* too */ },\n}\n',
    "claude-code": '{\n    "permissions": {"allow": ["Bash(ls)"]},\n    "env": {\n        "MINE": "1"\n    }\n}\n',
    "qwen-code": '{"modelProviders": {"openai": [\n  {"id": "theirs"} // mine\n]}}',
    "codex": '# mine\nmodel = "gpt" # too\n\n[model_providers.other]\nname = "x"\n\n[projects."/a b"]\ntrust = true\n',
    "hermes": "# mine\nmodel:\n  default: 'x'\n  extra: off  # too\ntools:\n- a\n- \"b\"\n",
    "continue": "name: Mine\nversion: 2.0.0\nschema: v1\nmodels:\n  # mine\n  - uses: a/b\nrules:\n  - Be brief\n",
    "zed": '// mine\n{"theme": "One", "agent": {"dock": "left"}}',
    "cline": '{"version": 1, "providers": {"ollama": {"settings": {"provider": "ollama"}}}}',
    "aider": "# only comments\n#model: x\n",
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in (
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "CLINE_DATA_DIR",
        "HERMES_HOME",
        "QWEN_HOME",
        "CONTINUE_GLOBAL_DIR",
        "XDG_CONFIG_HOME",
    ):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize(
    ("client", "names"),
    {
        "opencode": [".config/opencode/opencode.json"],
        "claude-code": [".claude/settings.json"],
        "qwen-code": [".qwen/settings.json"],
        "codex": [".codex/config.toml"],
        "hermes": [".hermes/config.yaml"],
        "continue": [".continue/config.yaml"],
        "cline": [".cline/data/settings/providers.json"],
        "zed": [".config/zed/settings.json"],
        "aider": [".aider.conf.yml", ".aider.model.metadata.json"],
    }.items(),
)
def test_a_first_write_makes_the_clients_files(client, names, tmp_path):
    written = write(connection(client))
    assert [(each.path, each.backup) for each in written] == [(tmp_path / name, None) for name in names]
    assert "http://127.0.0.1:9001" in written[0].path.read_text()


def test_the_clients_own_variable_and_an_existing_jsonc_choose_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    assert write(connection("codex"))[0].path == tmp_path / "elsewhere/config.toml"
    (tmp_path / ".config/opencode").mkdir(parents=True)
    (tmp_path / ".config/opencode/opencode.jsonc").touch()
    assert write(connection("opencode"))[0].path.name == "opencode.jsonc"


def is_within(old, new):
    letters = iter(new)
    return all(letter in letters for letter in old)


@pytest.mark.parametrize("client", THEIRS)
def test_merging_keeps_the_rest_and_settles(client, tmp_path):
    (path := tmp_path / "settings").write_text(THEIRS[client])
    first = write(connection(client), path)[0]
    merged = path.read_text()
    assert first.backup.read_text() == THEIRS[client]
    assert first.backup.stat().st_mode & 0o077 == 0 and not first.backup.is_relative_to(tmp_path)
    assert is_within(THEIRS[client].replace('"gpt"', "").replace("'x'", "").replace(" }", "}"), merged)
    assert not write(connection(client), path)[0].changed
    assert path.read_text() == merged

    second = write(connection(client, port=9002), path)[0]
    assert (first.backup.read_text(), second.backup.read_text()) == (THEIRS[client], merged)
    assert path.read_text() == merged.replace("9001", "9002")


def holders(key, *folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and key in path.read_text()]


@pytest.mark.parametrize("client", sorted(THEIRS.keys() - {"zed"}))
def test_the_key_is_kept_privately_follows_the_stack_and_goes_with_the_settings(client, tmp_path, xdg_home):
    path = write(connection(client, daemon_key=current_key()))[0].path

    def is_read(key):
        """From the client's own file, or from one that it names."""
        assert all(holder.stat().st_mode & 0o077 == 0 for holder in holders(key, tmp_path, xdg_home))
        return any(holder == path or str(holder) in path.read_text() for holder in holders(key, tmp_path, xdg_home))

    assert pass_key_on("demo", "first-key") == [load_definition(client).title] and is_read("first-key")
    assert pass_key_on("demo", "second-key") and is_read("second-key") and not is_read("first-key")
    assert pass_key_on("demo", "second-key") == pass_key_on("other", "its-key") == []
    remove(load_definition(client))
    assert holders("second-key", tmp_path, xdg_home) == []


def test_a_rotated_key_reaches_the_clients(run, stack_name):
    save_key(current_key(), stack_name, new_key())
    path = write(connection("hermes", name=stack_name, daemon_key=current_key()))[0].path
    rotated = run("key", stack_name, "--rotate", check=True)
    assert YAML(typ="safe").load(path)["model"]["api_key"] == rotated.stdout.strip()


@pytest.mark.parametrize("client", THEIRS)
def test_no_key_goes_into_a_projects_file(client, tmp_path):
    write(replace(connection(client, has_key=True), api_key="planted-key"), tmp_path / "settings")
    assert holders("planted-key", tmp_path) == []


@pytest.mark.parametrize("client", THEIRS)
def test_remove_keeps_a_comment_wherever_the_user_put_it(client, tmp_path):
    path, mark = tmp_path / "settings", "//" if THEIRS[client].strip().endswith("}") else "#"
    path.write_text(THEIRS[client])
    write(connection(client), path)
    notes = [f"{mark} note {number}." for number in range(len(path.read_text().splitlines()))]
    path.write_text(
        "".join(f"{line}\n{note}\n" for line, note in zip(path.read_text().splitlines(), notes, strict=True))
    )
    remove(load_definition(client), None, path)
    assert [note for note in notes if path.read_text().count(note) != 1] == []
    assert "9001" not in path.read_text()


def test_writes_at_once_all_arrive(tmp_path):
    made = [connection("codex", name=f"stack-{number}") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda each: write(each, tmp_path / "settings"), made))
    assert len(tomllib.loads((tmp_path / "settings").read_text())["model_providers"]) == 6


def test_without_room_for_the_record_nothing_changes(tmp_path, monkeypatch):
    def full(*_):
        raise QwenstackError("No space left on device.")

    (path := tmp_path / "settings").write_text(THEIRS["codex"])
    monkeypatch.setattr(writing, "save_client_file", full)
    with pytest.raises(QwenstackError):
        write(connection("codex"), path)
    assert path.read_text() == THEIRS["codex"]


@pytest.mark.parametrize("has_key", [False, True])
def test_a_key_for_anthropic_is_kept_from_the_stack_and_comes_back(tmp_path, has_key):
    (path := tmp_path / "settings").write_text(theirs := '{"env": {"ANTHROPIC_API_KEY": "theirs"}}')
    write(made := connection("claude-code", has_key=has_key), path)
    assert json.loads(path.read_text())["env"]["ANTHROPIC_API_KEY"] == ""
    remove(made.client, path=path)
    assert path.read_text() == theirs


@pytest.mark.parametrize("rest", ["", "z = 1\n", 'model_providers.other.base_url = "u"\n\n[tui]\na = 1\n'])
def test_toml_with_dotted_keys_takes_a_provider(tmp_path, rest):
    (path := tmp_path / "settings").write_text(theirs := f'model_providers.other.name = "x"\n{rest}')
    write(made := connection("codex"), path)
    assert set(tomllib.loads(path.read_text())["model_providers"]) == {"other", "qwenstack-demo"}
    path.write_text(f"mine = 1\n{path.read_text()}")
    remove(made.client, path=path)
    assert tomllib.loads(path.read_text()) == tomllib.loads(theirs) | {"mine": 1}


def test_two_stacks_stand_side_by_side(tmp_path):
    for name in ("one", "two", "one"):
        write(connection("continue", name=name), tmp_path / "settings")
    models = YAML(typ="safe").load(tmp_path / "settings")["models"]
    assert [model["name"] for model in models] == ["qwenstack-one", "qwenstack-two"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_linked_file_saved_on_windows_keeps_its_link_mode_mark_and_line_ends(tmp_path, encoding):
    (real := tmp_path / "real").write_bytes('{\r\n  "a": 1\r\n}\r\n'.encode(encoding))
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write(connection("opencode"), link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    text = real.read_bytes().decode(encoding)
    assert (text.encode(encoding), text.count("\n")) == (real.read_bytes(), text.count("\r\n"))
    assert jsonc.loads(text)["a"] == 1


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("opencode", '{"apiKey": "their-secret" "a": 1}'),
        ("opencode", '{"a": 1, "a": 2}'),
        ("opencode", "{} /* open"),
        ("opencode", "[]"),
        ("opencode", '{"provider": [1]}'),
        ("opencode", "[" * 100_000),
        ("codex", "key = their-secret"),
        ("hermes", "a: their-secret: b"),
        ("hermes", "base: &shared {default: x}\nmodel: *shared\n"),
        ("continue", "models: {a: 1}"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_merged_is_left_alone(client, text, tmp_path):
    (path := tmp_path / "settings").write_text(text)
    with pytest.raises(InputError, match="settings") as refusal:
        write(connection(client), path)
    assert "their-secret" not in str(refusal.value)
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


def test_one_bad_file_stops_them_all(tmp_path):
    (tmp_path / ".aider.model.metadata.json").write_text("{")
    with pytest.raises(InputError):
        write(connection("aider"))
    assert not (tmp_path / ".aider.conf.yml").exists()


def test_a_client_without_a_file():
    with pytest.raises(InputError, match="no settings file"):
        write(connection("curl"))


def test_qwen_code_tells_two_stacks_with_one_model_name_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("QWEN_HOME", str(tmp_path / "elsewhere"))
    for name, port in (("one", 9001), ("two", 9002)):
        write(connection("qwen-code", name=name, port=port))
    settings = json.loads((tmp_path / "elsewhere/settings.json").read_text())
    assert settings["model"] == {"name": "qwen", "baseUrl": "http://127.0.0.1:9002/v1"}


@pytest.mark.parametrize("client", THEIRS)
def test_remove_brings_the_file_back_as_it_was(client, tmp_path):
    (path := tmp_path / "settings").write_text(THEIRS[client])
    for changes in ({}, {"has_key": True}, {"name": "other"}):
        write(connection(client, **changes), path)
    remove(load_definition(client), None, path)
    assert path.read_text() == THEIRS[client]
    with pytest.raises(InputError, match="no record"):
        remove(load_definition(client), None, path)


@pytest.mark.parametrize("client", THEIRS)
def test_remove_keeps_what_the_user_added_since(client, tmp_path):
    (path := tmp_path / "settings").write_text(THEIRS[client])
    write(connection(client), path)
    kind = format_of(load_definition(client).files[0].names[0])
    path.write_text(kind.edit(path.read_text(), [(("later",), "mine")]))
    remove(load_definition(client), "demo", path)
    assert kind.load(path.read_text()) == kind.load(THEIRS[client]) | {"later": "mine"}
    assert ("mine" in THEIRS[client]) == (path.read_text().count("mine") > 1)


def test_remove_keeps_a_value_that_the_user_changed_since(tmp_path):
    (path := tmp_path / "settings").write_text(THEIRS["codex"])
    write(connection("codex"), path)
    path.write_text(path.read_text().replace('model = "qwen"', 'model = "my choice"'))
    remove(load_definition("codex"), None, path)
    assert tomllib.loads(path.read_text()) == tomllib.loads(THEIRS["codex"]) | {"model": "my choice"}


@pytest.mark.parametrize(("gone", "left"), [("one", "two"), ("two", "one")])
def test_removing_one_stack_leaves_the_other_whole(gone, left, tmp_path):
    for name in ("one", "two"):
        write(connection("codex", name=name), tmp_path / "settings")
    remove(load_definition("codex"), gone, tmp_path / "settings")
    assert (tmp_path / "settings").read_text() == write(connection("codex", name=left))[0].path.read_text()
    with pytest.raises(InputError, match=f"no record of writing the settings of {gone}"):
        remove(load_definition("codex"), gone, tmp_path / "settings")


def test_remove_deletes_the_files_that_it_made_and_needs_no_docker(run, tmp_path):
    written = write(connection("aider"))
    result = run("connect", "aider", "--remove", "--json", env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert [each["changed"] for each in json.loads(result.stdout)["written"]] == [True, True]
    assert not any(each.path.exists() for each in written)


def test_a_read_only_file_is_refused(tmp_path):
    (path := tmp_path / "settings").write_text("{}")
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write(connection("opencode"), path)
