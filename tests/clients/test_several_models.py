import pytest

from qwenstack.clients.connect import connection
from qwenstack.clients.definition import load_definition
from qwenstack.clients.writing import remove, write


@pytest.mark.parametrize("client", ["opencode", "qwen-code", "continue"])
def test_a_client_with_a_menu_gets_every_model_with_its_context(client, tmp_path):
    recipe, definition = tmp_path / "menu-of-models.yml", load_definition(client)
    recipe.write_text("extends: cpu-demo\nmore_models: {short: {context: 1111}, long: {context: 22222}}")
    file = tmp_path / definition.files[0].names[0]
    for model in (None, "short"):
        made = connection(definition, str(recipe), model=model)
        write(made, file)
        assert [file.read_text().count(f": {context}") for context in (8192, 1111, 22222)] == [1, 1, 1]
    assert (made.model, made.target.context) == ("short", 1111)
    assert any("--set more_models.short.context=" in each.fix for each in made.findings) == (client != "continue")
    remove(definition, path=file)
    assert not file.exists()
