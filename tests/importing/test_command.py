import json

import pytest

PASTE = "llama-server \\\r\n  -hf a/b:Q4_K_M \\\r\n  -c $CTX --api-key s3cr3t-Value\r\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_recipe_on_stdout_renders(run, tmp_path, encoding):
    (tmp_path / "paste.txt").write_bytes(PASTE.encode(encoding))
    result = run("import", "paste.txt", "--var", "CTX=8192", cwd=tmp_path)
    assert result.returncode == 0
    assert "QWENSTACK_API_KEY" in result.stderr
    assert "s3cr3t" not in result.stdout + result.stderr
    (tmp_path / "mine.yml").write_text(result.stdout)
    compose = run("render", "mine.yml", cwd=tmp_path).stdout
    assert "a/b:Q4_K_M" in compose
    assert "8192" in compose


def test_a_launch_that_is_known_to_fail_is_printed_and_exits_1(run):
    result = run("import", "-", "--json", input="llama-server -hf a/b -fa off -ctv q8_0")
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["ok"], answer["recipe"]["cache_type_v"]) == (1, False, "q8_0")
    assert answer["findings"][0]["code"] == "v-cache-needs-flash-attention"


def test_text_without_a_launch_exits_2(run):
    result = run("import", "-", input="hello")
    assert (result.returncode, result.stdout) == (2, "")
    assert "does not start vLLM or llama.cpp" in result.stderr
