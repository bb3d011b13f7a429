import json

import pytest

from qwenstack.errors import QwenstackError
from qwenstack.state.client_files import ClientFile, load_client_file, save_client_file
from qwenstack.state.paths import state_dir


def test_the_record_is_private_and_a_newer_one_is_refused(tmp_path):
    record = ClientFile('{"apiKey": "theirs"}', "{}", {"demo": {"model": "qwen"}})
    save_client_file(tmp_path / "settings", record)
    (stored,) = (state_dir() / "clients").iterdir()
    assert (load_client_file(tmp_path / "settings"), stored.stat().st_mode & 0o077) == (record, 0)
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"version": 2}))
    with pytest.raises(QwenstackError, match="newer qwenstack"):
        load_client_file(tmp_path / "settings")
