import pytest

from qwenstack.errors import InputError
from qwenstack.loading import load_recipe
from qwenstack.userpath import user_path

FAULTS = {"~models/x": "write ~/models/x", "loop/x": "symbolic link", "x" * 300: "too long", "a\0b": "character"}


@pytest.fixture(autouse=True)
def beside_a_loop(tmp_path, monkeypatch):
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", FAULTS, ids=FAULTS.values())
@pytest.mark.parametrize("key", ["extends", "model", "chat_template", "projector", "mount"])
def test_a_path_that_cannot_exist_is_explained_wherever_a_recipe_holds_it(key, path):
    value = path if key == "extends" or path.startswith("~") else f"./{path}"
    fields = {"container": {"mounts": [{"source": value, "target": "/x"}]}} if key == "mount" else {key: value}
    with pytest.raises(InputError, match=FAULTS[path]):
        load_recipe({"extends": "cpu-demo"} | fields)


@pytest.mark.parametrize(
    "command",
    [
        "render cpu-demo -o loop/x",
        "report --html ~models/x",
        "import ~models/x",
        "diagnose ~models/x",
        "build llamacpp --print --arch 86 --source loop/x",
    ],
)
def test_and_wherever_a_command_takes_it(run, command):
    done = run(*command.split())
    assert done.returncode == 2
    assert FAULTS[command.split()[-1]] in done.stderr


def test_a_tilde_after_an_equals_sign_means_home(run, tmp_path):
    done = run("init", "--gpu", "rtx 3090", "--output=~/made/x.yml", env={"HOME": str(tmp_path / "home")})
    assert (tmp_path / "home/made/x.yml").is_file(), done.stderr
    assert not (tmp_path / "~").exists()


def test_a_folder_that_really_starts_with_a_tilde_is_used(tmp_path):
    (tmp_path / "~models").mkdir()
    assert user_path("~models/x").absolute() == tmp_path / "~models/x"
